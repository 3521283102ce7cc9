#include "compiler/passes/precisions.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/passes/access.h"
#include "compiler/passes/quantize_product.h"

namespace hone {
namespace {

/// With fewer, a factor's conversion takes as long as its products.
constexpr double fewest_uses = 8;
/// An activation must also be packed in each call.
constexpr double fewest_uses_of_activations = 32;
constexpr double least_depth = 8;
/// Fewer multiply-adds take a few microseconds.
constexpr double fewest_points = 1 << 17;

/// A weight that is used this often takes as long to come from memory as to be multiplied.
constexpr double most_uses_of_streamed_weights = 32;
/// Fewer weights stay in a cache.
constexpr double fewest_streamed_weights = 1 << 14;

/// Bytes need a range to be found for each row, and a scale to be applied to each result.
constexpr double least_depth_for_bytes = 64;
constexpr double fewest_uses_of_bytes = 32;

/// The stored axes along which a factor's element stays the same.
std::vector<Axis> sharing_axes(const Stage& stage, const Expr& factor) {
  const std::set<std::string> used = variables_of(factor);
  std::vector<Axis> axes = stage.axes;
  std::erase_if(axes, [&](const Axis& axis) { return used.contains(axis.name); });
  return axes;
}

double uses_of(const Stage& stage, const Expr& factor) {
  return likely_points(sharing_axes(stage, factor));
}

double least_uses(const Stage& stage) {
  return std::min(uses_of(stage, stage.value[0]), uses_of(stage, stage.value[1]));
}

bool multiplies_loads(const Stage& stage) {
  const auto is_direct = [](const Expr& factor) {
    return unconverted(factor)->op == Op::load && !is_indirect(unconverted(factor));
  };
  return sums_products(stage) && std::ranges::all_of(stage.value->args, is_direct) &&
         unconverted(stage.value[0])->name != unconverted(stage.value[1])->name;
}

/// Whether memory bounds the product at some size, as in a decoder's step.
bool streams(const Stage& stage, const Expr& weights) {
  std::vector<Axis> rows = sharing_axes(stage, weights);
  const double count = likely_points(all_axes(stage)) / likely_points(rows);
  std::erase_if(rows, [](const Axis& axis) { return !axis.extent.as_integer(); });
  return count >= fewest_streamed_weights && likely_points(rows) <= most_uses_of_streamed_weights;
}

}  // namespace

std::string ProductForm::name() const {
  return fmt::format("{}{}", to_string(type), weights_only ? " weights" : "");
}

double likely_points(const std::vector<Axis>& axes) {
  constexpr int64_t symbolic_extent = 64;
  double points = 1;
  for (const Axis& axis : axes)
    points *= static_cast<double>(axis.extent.as_integer().value_or(symbolic_extent));
  return points;
}

bool is_matrix_product(const Stage& stage) {
  return multiplies_loads(stage) && least_uses(stage) >= fewest_uses;
}

bool Precisions::multiplies_faster(const Stage& stage, DType type, bool has_weights) const {
  const int rate = type == DType::bf16 ? capabilities_.bf16_products : capabilities_.f16_products;
  return rate > 1 && is_matrix_product(stage) && likely_points(stage.inner_axes) >= least_depth &&
         likely_points(all_axes(stage)) >= fewest_points &&
         (has_weights || (!has_caches_ && least_uses(stage) >= fewest_uses_of_activations));
}

std::vector<DType> Precisions::storage_types() const {
  if (capabilities_.widens_f16) return {DType::f16, DType::bf16};
  return {DType::bf16};
}

std::vector<ProductForm> Precisions::narrower_forms(const Kernel& kernel,
                                                    const Stage& stage) const {
  const auto is_wide = [](const Expr& factor) {
    return factor->op == Op::load && factor->dtype == DType::f32;
  };
  if (!multiplies_loads(stage) || !std::ranges::all_of(stage.value->args, is_wide)) return {};
  const std::set<std::string> constants = constant_tensors(kernel);
  if (constants.contains(stage.name) || likely_points(all_axes(stage)) == 0) return {};
  const size_t side = constants.contains(stage.value[0]->name) ? 0 : 1;
  const Expr& weights = stage.value[side];
  const bool has_weights = constants.contains(weights->name);

  std::vector<ProductForm> forms;
  if (has_weights && capabilities_.byte_products > 1 &&
      likely_points(stage.inner_axes) >= least_depth_for_bytes &&
      likely_points(all_axes(stage)) >= fewest_points &&
      uses_of(stage, stage.value[1 - side]) >= fewest_uses_of_bytes &&
      can_quantize(kernel, stage, side)) {
    forms.push_back({DType::i8});
  }
  std::vector<DType> halves{DType::f16, DType::bf16};
  if (capabilities_.bf16_products > capabilities_.f16_products) std::ranges::reverse(halves);
  for (const DType type : halves) {
    if (multiplies_faster(stage, type, has_weights)) forms.push_back({type});
  }
  if (has_weights && streams(stage, weights)) {
    for (const DType type : storage_types()) forms.push_back({type, true});
  }
  return forms;
}

}  // namespace hone
