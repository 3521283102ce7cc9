#include "compiler/passes/align_factors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/passes/access.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

// These are estimates, which no GPU has calibrated.

/// Gathering the factors of fewer multiply-adds takes less time than the launch of a copy.
constexpr double fewest_products = 1 << 24;
/// A matrix instruction is no narrower, so with fewer rows or columns the copy is hardly reused.
constexpr double fewest_rows = 8;
/// Padding may multiply the work by this much, which lets three channels of bytes fill a run.
constexpr int64_t most_growth = 6;
constexpr int64_t symbolic_extent = 64;

bool uses(const Expr& expr, const Axis& axis) { return variables_of(expr).contains(axis.name); }

/// Whether it is a load where an index is in range, and a finite number elsewhere.
bool is_padded_load(const Expr& expr) {
  return expr->op == Op::select && loads_of(expr[0]).empty() && expr[1]->op == Op::load &&
         expr[2]->op == Op::constant && std::isfinite(expr[2]->real);
}

/// A factor before it is widened.
struct Factor {
  Expr read;   ///< As the product has it.
  Expr value;  ///< With a stage that pads it inlined: a load, which may be padded.

  bool is_padded() const { return value->op == Op::select; }
  const Expr& access() const { return is_padded() ? value[1] : value; }
  bool is_padded_along(const Axis& axis) const { return is_padded() && uses(value[0], axis); }
};

using Factors = std::array<Factor, 2>;

std::optional<Factor> narrow_factor(const Kernel& kernel, const Expr& read) {
  if (!is_half(read->dtype) && !is_8_bit(read->dtype)) return std::nullopt;
  if (is_padded_load(read)) return Factor{read, read};
  if (read->op != Op::load) return std::nullopt;
  const Stage* source = kernel.find_stage(read->name);
  if (source == nullptr || source->kind != Stage::Kind::map || !is_padded_load(source->value) ||
      constant_tensors(kernel).contains(source->name)) {
    return Factor{read, read};
  }
  Bindings place;
  for (size_t d = 0; d < source->axes.size(); ++d) place.emplace(source->axes[d].name, read[d]);
  return Factor{read, substitute(source->value, place)};
}

/// The factors of a product that is large and narrow enough for matrix units.
std::optional<Factors> matrix_factors(const Kernel& kernel, const Stage& stage) {
  if (!sums_products(stage)) return std::nullopt;
  const std::optional<Factor> first = narrow_factor(kernel, unconverted(stage.value[0]));
  const std::optional<Factor> second = narrow_factor(kernel, unconverted(stage.value[1]));
  if (!first || !second) return std::nullopt;
  const Factors factors{*first, *second};
  double products = 1;
  std::array<double, 2> rows{1, 1};
  for (const Axis& axis : all_axes(stage)) {
    const auto extent = static_cast<double>(axis.extent.as_integer().value_or(symbolic_extent));
    products *= extent;
    const bool in_first = uses(factors[0].value, axis);
    if (in_first != uses(factors[1].value, axis)) rows[in_first ? 0 : 1] *= extent;
  }
  const bool suits = products >= fewest_products && std::min(rows[0], rows[1]) >= fewest_rows &&
                     byte_size(factors[0].value->dtype) == byte_size(factors[1].value->dtype) &&
                     !is_indirect(factors[0].access()) && !is_indirect(factors[1].access());
  return suits ? std::optional(factors) : std::nullopt;
}

bool is_multiple(const Polynomial& sum, int64_t factor) {
  return sum.constant() % factor == 0 && std::ranges::all_of(sum.terms(), [&](const auto& term) {
           return term.coefficient % factor == 0;
         });
}

/// Whether each `run` steps along `axis` read neighbours, from a multiple of `run` on.
bool runs_along(const Factor& factor, const Shape& shape, const Axis& axis, int64_t run) {
  Polynomial offset;
  for (size_t d = 0; d < shape.size(); ++d)
    offset = offset * Polynomial(shape[d]) + Polynomial(factor.access()[d]);
  const Polynomial start = offset - Polynomial(variable(axis.name));
  return !uses(start.to_expr(), axis) && is_multiple(start, run) &&
         is_multiple(Polynomial(axis.extent), run) && !factor.is_padded_along(axis);
}

/// The dimension that `axis` alone runs along, if the factor uses it nowhere else.
std::optional<size_t> own_dimension(const Factor& factor, const Axis& axis, const Stage& stage) {
  const std::vector<Expr>& indices = factor.access()->args;
  const auto has_axis = [&](const Expr& index) { return uses(index, axis); };
  const auto index = std::ranges::find_if(indices, has_axis);
  // A padded load's index may be out of range if it depends on sizes too.
  if (std::ranges::count_if(indices, has_axis) != 1 || variables_of(*index).size() != 1 ||
      factor.is_padded_along(axis) || (factor.is_padded() && *index != variable(axis.name)) ||
      !is_affine({&stage, factor.access().with_args({*index})})) {
    return std::nullopt;
  }
  return index - indices.begin();
}

/// `items` without the one at `place`, and with `last` after them.
template <typename T>
std::vector<T> with_last(std::vector<T> items, size_t place, const T& last) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(place));
  items.push_back(last);
  return items;
}

/// A kernel that copies `source` with its dimension `moved` last. There it has `length` elements:
/// those at `index` as `axis` runs, and then zeros.
Kernel copy_kernel(const TensorType& source, size_t moved, const Expr& index, const Axis& axis,
                   int64_t length) {
  NameSupply names;
  for (const std::string& size : sizes_of({.inputs = {{"x", source}}})) names.reserve(size);
  std::vector<Axis> axes;
  for (const Expr& extent : source.shape)
    axes.push_back({names.fresh("i" + std::to_string(axes.size())), extent});
  const Axis last{axes[moved].name, length};
  std::vector<Expr> from = variables_for(axes);
  from[moved] = substitute(index, {{axis.name, variable(last.name)}});
  const Expr value = select(less(variable(last.name), axis.extent), load("x", source.dtype, from),
                            integer_constant(source.dtype, 0));
  return simplify({"align", {{"x", source}}, {{"y", with_last(axes, moved, last), value}}, {"y"}});
}

/// Aligns the factors of one product in a kernel call.
class Aligner {
 public:
  Aligner(Node& call, size_t stage, Factors factors, int64_t run_bytes)
      : call_(call),
        kernel_(std::get<KernelCall>(call.operation).kernel),
        place_(stage),
        product_(kernel_.stages[stage]),
        factors_(std::move(factors)),
        run_(run_bytes / static_cast<int64_t>(byte_size(factors_[0].value->dtype))),
        constants_(constant_tensors(kernel_)),
        tensor_names_(tensor_name_supply(kernel_)) {}

  /// Adds to `nodes` the copies that must run before the call.
  void align(std::vector<Node>& nodes, NameSupply& value_names) {
    const std::array<bool, 2> copies{needs_copy(0), needs_copy(1)};
    Axis* axis = copies[0] || copies[1] ? choose_axis(copies) : nullptr;
    if (axis == nullptr) return;
    const Axis unpadded = *axis;
    axis->extent = whole_runs(unpadded);
    std::vector<Expr> terms;
    for (const size_t side : {0, 1}) {
      const Expr factor = copies[side] ? read_copy(factors_[side], unpadded, nodes, value_names)
                                       : pad(factors_[side], unpadded);
      terms.push_back(cast(product_.value->dtype, factor));
    }
    product_.value = terms[0] * terms[1];
    kernel_.stages[place_] = product_;
  }

 private:
  bool is_constant(const Factor& factor) const {
    return constants_.contains(factor.access()->name);
  }

  bool is_stage(const Factor& factor) const {
    return !is_constant(factor) && kernel_.find_input(factor.access()->name) == nullptr;
  }

  int64_t whole_runs(const Axis& axis) const { return ceil_div(axis.extent->integer, run_) * run_; }

  /// 16-bit floats may also run along an axis that only their own factor has.
  bool needs_copy(size_t side) const {
    const Factor& factor = factors_[side];
    if (is_constant(factor) || is_stage(factor)) return false;
    std::vector<Axis> axes = product_.inner_axes;
    for (const Axis& axis : product_.axes) {
      if (is_half(factor.value->dtype) && !uses(factors_[1 - side].value, axis))
        axes.push_back(axis);
    }
    const Shape shape = kernel_.type_of(factor.access()->name).shape;
    return std::ranges::none_of(
        axes, [&](const Axis& axis) { return runs_along(factor, shape, axis, run_); });
  }

  /// The longest reduced axis that each copy can have last, or null.
  Axis* choose_axis(const std::array<bool, 2>& copies) {
    // One factor must be zero wherever the other is padded, and attention must keep its form.
    const bool may_pad = !std::ranges::all_of(factors_, &Factor::is_padded) &&
                         !is_stage(factors_[0]) && !is_stage(factors_[1]);
    Axis* best = nullptr;
    for (Axis& axis : product_.inner_axes) {
      const int64_t extent = axis.extent.as_integer().value_or(0);
      const auto suits = [&](size_t side) {
        return !copies[side] || own_dimension(factors_[side], axis, product_);
      };
      if (extent > 0 && whole_runs(axis) <= extent * (may_pad ? most_growth : 1) && suits(0) &&
          suits(1) && (best == nullptr || extent > best->extent->integer)) {
        best = &axis;
      }
    }
    return best;
  }

  /// Adds a call that copies the factor with `axis` last, and gives the read of that copy.
  Expr read_copy(const Factor& factor, const Axis& axis, std::vector<Node>& nodes,
                 NameSupply& value_names) {
    const Input* source = kernel_.find_input(factor.access()->name);
    const std::string argument = call_.args[source - kernel_.inputs.data()];
    const size_t moved = own_dimension(factor, axis, product_).value();
    const Kernel copy =
        copy_kernel(source->type, moved, factor.access()[moved], axis, whole_runs(axis));
    const Value result{value_names.fresh(argument), copy.stages[0].type()};
    const std::string name = tensor_names_.fresh("aligned");
    nodes.push_back({KernelCall{copy}, {argument}, {result}});
    call_.args.push_back(result.name);
    kernel_.inputs.push_back({name, result.type});

    const Expr along = variable(axis.name);
    const auto from_copy = [&](const Expr& access, const Expr& last) {
      return load(name, access->dtype, with_last(access->args, moved, last));
    };
    const auto pad_copy = [&](const Expr& padded) {
      return select(padded[0], from_copy(padded[1], padded[1][moved]), padded[2]);
    };
    if (!factor.is_padded()) return from_copy(factor.read, along);
    if (factor.read == factor.value) return pad_copy(factor.read);
    // Padding stays a stage, since later passes know an integer product by its two plain loads.
    Stage padding = *kernel_.find_stage(factor.read->name);
    const size_t dim = axes_used(padding.value[1][moved], padding.axes).at(0);
    padding.axes = with_last(padding.axes, dim, {padding.axes[dim].name, whole_runs(axis)});
    padding.value = pad_copy(padding.value);
    return add_stage(std::move(padding), with_last(factor.read->args, dim, along));
  }

  /// The factor, which is not copied, with zeros after the end of `axis`.
  Expr pad(const Factor& factor, const Axis& axis) {
    if (axis.extent == whole_runs(axis)) return factor.read;
    const Expr inside = less(variable(axis.name), axis.extent);
    const Expr& value = factor.value;
    if (factor.is_padded()) return select(inside & value[0], value[1], value[2]);
    const Expr padded = select(inside, value, integer_constant(value->dtype, 0));
    const std::optional<Stage> stage = stage_for_part(padded, {.axes = all_axes(product_)});
    return stage && is_constant(factor) ? add_stage(*stage, variables_for(stage->axes)) : padded;
  }

  /// Puts a stage that pads before the product, and gives its load at `indices`.
  Expr add_stage(Stage stage, std::vector<Expr> indices) {
    stage.name = tensor_names_.fresh("padded");
    kernel_.stages.insert(kernel_.stages.begin() + static_cast<std::ptrdiff_t>(place_++), stage);
    return load(stage.name, stage.value->dtype, std::move(indices));
  }

  Node& call_;
  Kernel& kernel_;
  size_t place_;  ///< Of the product, among the stages.
  Stage product_;
  Factors factors_;
  int64_t run_;  ///< In elements.
  std::set<std::string> constants_;
  NameSupply tensor_names_;
};

/// Whether the kernel only pads a tensor, and leaves its last dimension as it is.
bool pads_whole_rows(const Kernel& kernel) {
  const Stage& stage = kernel.stages[0];
  if (kernel.stages.size() != 1 || !is_padded_load(stage.value) || stage.axes.empty()) return false;
  const Expr& access = stage.value[1];
  const Axis& last = stage.axes.back();
  return !access->args.empty() && access->args.back() == variable(last.name) &&
         kernel.type_of(access->name).shape.back() == last.extent && !uses(stage.value[0], last);
}

}  // namespace

Function align_factors(const Function& function, int64_t run_bytes) {
  NameSupply names = value_name_supply(function);
  const Function aligned = with_blocks(function, [&](Block block) {
    std::vector<Node> nodes;
    for (Node& node : block.nodes) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      for (size_t i = 0; call != nullptr && i < call->kernel.stages.size(); ++i) {
        if (const auto factors = matrix_factors(call->kernel, call->kernel.stages[i]))
          Aligner(node, i, *factors, run_bytes).align(nodes, names);
      }
      nodes.push_back(std::move(node));
    }
    return Block{std::move(nodes), std::move(block.results)};
  });
  return remove_dead_code(aligned);
}

bool breaks_runs(const Kernel& producer, const Kernel& consumer, const std::string& input) {
  const auto reads_input = [&](const Factor& factor) { return factor.access()->name == input; };
  const auto multiplies_input = [&](const Stage& stage) {
    const std::optional<Factors> factors = matrix_factors(consumer, stage);
    return factors && std::ranges::any_of(*factors, reads_input);
  };
  return std::ranges::any_of(consumer.stages, multiplies_input) && !pads_whole_rows(producer);
}

}  // namespace hone
