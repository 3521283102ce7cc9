#include "compiler/passes/quantize_product.h"

#include <algorithm>
#include <limits>

#include "compiler/passes/access.h"

namespace hone {
namespace {

/// No code of the data is beyond 255, and none of a weight beyond 127.
constexpr int64_t most_terms = std::numeric_limits<int32_t>::max() / (255 * 127);

Expr real(double value) { return float_constant(DType::f32, value); }

Expr element_of(const Stage& stage) {
  return load(stage.name, stage.value->dtype, variables_for(stage.axes));
}

/// It has a finite reciprocal, or else it is NaN.
Expr usable_step(const Expr& step) { return maximum(step, real(1e-37)) + step * real(0); }

/// How a product reads a tensor, whose dimensions it thereby divides into rows and terms.
class FactorRows {
 public:
  FactorRows(const Kernel& kernel, const Stage& product, Expr access) : access_(std::move(access)) {
    NameSupply names;
    for (const std::string& size : sizes_of(kernel)) names.reserve(size);
    for (const Expr& extent : kernel.type_of(access_->name).shape) {
      is_row_.push_back(axes_used(access_[axes_.size()], product.inner_axes).empty());
      axes_.push_back({names.fresh("i" + std::to_string(axes_.size())), extent});
    }
  }

  /// The tensor's element, in the axes that the stages below have.
  Expr element() const { return load(access_->name, DType::f32, variables_for(axes_)); }

  Stage for_each_element(std::string name, const Expr& value) const {
    return {std::move(name), axes_, value};
  }

  Stage for_each_row(std::string name, const Expr& value) const {
    return {std::move(name), only(true, axes_), value};
  }

  Stage over_each_row(std::string name, Combiner combiner, const Expr& term) const {
    return {std::move(name),     only(true, axes_), term,
            Stage::Kind::reduce, combiner,          only(false, axes_)};
  }

  /// Of the `indices` of an element, those that give its row.
  std::vector<Expr> row_of(const std::vector<Expr>& indices) const { return only(true, indices); }

  /// What the product finds in an `f32` tensor that has an element for each row.
  Expr in_row(const std::string& tensor) const {
    return load(tensor, DType::f32, row_of(access_->args));
  }

 private:
  template <typename T>
  std::vector<T> only(bool rows, const std::vector<T>& items) const {
    std::vector<T> kept;
    for (size_t d = 0; d < items.size(); ++d) {
      if (is_row_[d] == rows) kept.push_back(items[d]);
    }
    return kept;
  }

  Expr access_;
  std::vector<Axis> axes_;
  std::vector<bool> is_row_;
};

/// The factor, with the stage that it reads inlined.
Expr inlined(const Kernel& kernel, const Expr& factor) {
  const Stage* source = kernel.find_stage(factor->name);
  if (source == nullptr) return factor;
  Bindings place;
  for (size_t d = 0; d < source->axes.size(); ++d) place.emplace(source->axes[d].name, factor[d]);
  return substitute(source->value, place);
}

FactorRows data_rows(const Kernel& kernel, const Stage& product, size_t weights) {
  const Expr data = inlined(kernel, product.value[1 - weights]);
  return {kernel, product, data->op == Op::select ? data[1] : data};
}

/// Adds the weights' codes, and returns the stage of their steps.
Stage add_weights(const FactorRows& columns, std::vector<Stage>& stages, NameSupply& names) {
  const Stage peak =
      columns.over_each_row(names.fresh("peak"), Combiner::max, unary(Op::abs, columns.element()));
  Stage unit = columns.for_each_row(names.fresh("unit"), usable_step(element_of(peak) / real(127)));
  const Expr code = cast(DType::i8, unary(Op::round, columns.element() / element_of(unit)));
  stages.insert(stages.end(), {peak, unit, columns.for_each_element(names.fresh("codes"), code)});
  return unit;
}

}  // namespace

bool can_quantize(const Kernel& kernel, const Stage& product, size_t weights) {
  Shape terms;
  for (const Axis& axis : product.inner_axes) terms.push_back(axis.extent);
  if (element_count(terms).as_integer().value_or(most_terms + 1) > most_terms) return false;
  const Expr& factor = product.value[1 - weights];
  const Stage* padding = kernel.find_stage(factor->name);
  if (padding == nullptr) return true;
  const Expr& value = padding->value;
  if (padding->kind != Stage::Kind::map || value->op != Op::select || !loads_of(value[0]).empty() ||
      value[2] != real(0) || value[1]->op != Op::load || is_indirect(value[1]) ||
      kernel.find_input(value[1]->name) == nullptr) {
    return false;
  }
  // A row's zero point is read outside the guard.
  const std::set<std::string> guarded = variables_of(value[0]);
  const auto is_free = [&](const Expr& index) {
    return index == 0 || (index->op == Op::variable && !guarded.contains(index->name));
  };
  return std::ranges::all_of(data_rows(kernel, product, weights).row_of(value[1]->args), is_free);
}

Kernel quantizer_for(const Kernel& kernel, const Stage& product, size_t weights, DType codes) {
  const FactorRows rows = data_rows(kernel, product, weights);
  const Expr x = rows.element();
  NameSupply names;
  names.reserve(x->name);
  const Stage least = rows.over_each_row(names.fresh("least"), Combiner::min, x);
  const Stage most = rows.over_each_row(names.fresh("most"), Combiner::max, x);
  // The range holds zero, which then has a code of its own.
  const Expr below = -minimum(element_of(least), real(0));
  const Expr above = maximum(element_of(most), real(0));
  const Stage step =
      rows.for_each_row(names.fresh("step"), usable_step(below / real(255) + above / real(255)));
  const Stage scale = rows.for_each_row(names.fresh("scale"), real(1) / element_of(step));
  const Expr lowest = real(static_cast<double>(min_value(codes)->integer));
  const Stage zero =
      rows.for_each_row(names.fresh("zero"), unary(Op::round, below * element_of(scale)) + lowest);
  const Stage code = rows.for_each_element(
      names.fresh("codes"),
      cast(codes, unary(Op::round, x * element_of(scale)) + element_of(zero)));
  return simplify({"quantize",
                   {{x->name, kernel.type_of(x->name)}},
                   {least, most, step, scale, zero, code},
                   {code.name, step.name, zero.name}});
}

std::vector<Stage> quantized_product(const Kernel& kernel, const Stage& product, size_t weights,
                                     const std::vector<Input>& quantized, NameSupply& names) {
  const Input& codes = quantized.at(0);
  const std::string& step = quantized.at(1).name;
  const std::string& zero = quantized.at(2).name;
  const FactorRows rows = data_rows(kernel, product, weights);
  const FactorRows columns(kernel, product, product.value[weights]);
  std::vector<Stage> stages;
  const Stage unit = add_weights(columns, stages, names);
  const Expr w =
      cast(DType::i32, load(stages.back().name, DType::i8, product.value[weights]->args));

  const Expr& factor = product.value[1 - weights];
  const DType type = codes.type.dtype;
  std::string data = codes.name;
  if (const Stage* padding = kernel.find_stage(factor->name)) {
    const std::vector<Expr>& indices = padding->value[1]->args;
    const Expr fill = cast(type, load(zero, DType::f32, rows.row_of(indices)));
    data = names.fresh("padded");
    stages.push_back(
        {data, padding->axes, select(padding->value[0], load(codes.name, type, indices), fill)});
  }
  Stage total = product;
  total.name = names.fresh("total");
  total.value = w;
  total.axes.clear();
  for (const size_t axis : axes_used(w, product.axes)) total.axes.push_back(product.axes[axis]);
  Stage dot = product;
  dot.name = names.fresh("dot");
  dot.value = cast(DType::i32, load(data, type, factor->args)) * w;
  const Expr centred =
      cast(DType::f32, element_of(total)) * -rows.in_row(zero) + cast(DType::f32, element_of(dot));
  const Expr value = centred * rows.in_row(step) * columns.in_row(unit.name);
  stages.insert(stages.end(), {total, dot, {product.name, product.axes, value}});
  return stages;
}

}  // namespace hone
