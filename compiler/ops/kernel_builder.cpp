#include "compiler/ops/kernel_builder.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/tuple.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// Until `finish`, axes' names start with this, which no symbolic size can.
constexpr char draft_mark = '#';

std::vector<Axis> make_axes(char letter, const Shape& shape) {
  std::vector<Axis> axes;
  for (const Expr& extent : shape) {
    axes.push_back({fmt::format("{}{}{}", draft_mark, letter, axes.size()), simplify(extent)});
  }
  return axes;
}

Stage name_axes(Stage stage, const std::vector<std::string>& sizes) {
  Bindings renamed;
  for (std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
    for (Axis& axis : *axes) {
      std::string name = axis.name.substr(1);
      while (std::ranges::find(sizes, name) != sizes.end()) name += '_';
      renamed.emplace(std::exchange(axis.name, name), variable(name));
    }
  }
  return stage.with_expressions([&](const Expr& expr) { return substitute(expr, renamed); });
}

auto position(const Index& list, size_t at) {
  HONE_CHECK(at <= list.size());
  return list.begin() + static_cast<std::ptrdiff_t>(at);
}

}  // namespace

Expr Operand::operator()(Index index) const {
  HONE_CHECK(index.size() == rank());
  return load(name, dtype(), std::move(index));
}

Expr Operand::broadcast(const Index& index, const Shape& to) const {
  HONE_CHECK(rank() <= to.size());
  Index own = from(index, to.size() - rank());
  for (size_t d = 0; d < rank(); ++d) {
    const Expr& extent = shape()[d];
    const Expr& wanted = to[to.size() - rank() + d];
    if (extent == wanted) continue;
    // Only the call's sizes tell whether a symbolic extent is 1, the one wanted, or wrong.
    const Expr limit = select(equal(extent, wanted), extent, 0);
    own[d] = extent == 1 ? 0 : select(equal(extent, 1), 0, checked(own[d], limit));
  }
  return (*this)(own);
}

KernelBuilder::KernelBuilder(std::string name) { kernel_.name = std::move(name); }

Operand KernelBuilder::input(std::string name, TensorType type) {
  for (Expr& extent : type.shape) extent = simplify(extent);
  kernel_.inputs.push_back({name, type});
  return {std::move(name), std::move(type)};
}

Operand KernelBuilder::broadcast_input(std::string name, const TensorType& type, const Shape& to) {
  return input(std::move(name), {type.dtype, fit_for_broadcast(type.shape, to)});
}

Operand KernelBuilder::map(std::string name, const Shape& shape, const Element& element) {
  const std::vector<Axis> axes = make_axes('i', shape);
  return add({.name = std::move(name), .axes = axes, .value = element(variables_for(axes))});
}

Operand KernelBuilder::reduce(std::string name, const Shape& shape, Combiner combiner,
                              const Shape& inner, const Term& term) {
  const std::vector<Axis> axes = make_axes('i', shape);
  const std::vector<Axis> inner_axes = make_axes('r', inner);
  const Expr value = term(variables_for(axes), variables_for(inner_axes));
  combine(combiner, value, value);  // Refuses a type that the combiner does not take.
  if (inner.empty()) return add({.name = std::move(name), .axes = axes, .value = value});
  return add({std::move(name), axes, value, Stage::Kind::reduce, combiner, inner_axes});
}

Operand KernelBuilder::reduce(std::string name, const Shape& shape, const TupleCombiner& combiner,
                              const Shape& inner, const Terms& terms) {
  Stage stage{
      .name = std::move(name), .axes = make_axes('i', shape), .inner_axes = make_axes('r', inner)};
  const Tuple values = terms(variables_for(stage.axes), variables_for(stage.inner_axes));
  if (!inner.empty()) return add(with_tuple(std::move(stage), combiner, values));
  stage.value = result_of(combiner, values);
  return add(std::move(stage));
}

Operand KernelBuilder::sum(std::string name, const Shape& shape, const Shape& inner,
                           const Term& term) {
  return reduce(std::move(name), shape, Combiner::sum, inner, term);
}

Operand KernelBuilder::scan(std::string name, const Shape& shape, Combiner combiner, size_t axis,
                            const Element& element) {
  const std::vector<Axis> axes = make_axes('i', shape);
  return add(
      {std::move(name), axes, element(variables_for(axes)), Stage::Kind::scan, combiner, {}, axis});
}

Operand KernelBuilder::scatter(std::string name, const Shape& shape, const Element& initial,
                               Combiner combiner, const Shape& inner,
                               const std::function<Update(const Index&)>& update) {
  const std::vector<Axis> axes = make_axes('i', shape);
  const std::vector<Axis> inner_axes = make_axes('r', inner);
  const Update change = update(variables_for(inner_axes));
  return add({std::move(name), axes, initial(variables_for(axes)), Stage::Kind::scatter, combiner,
              inner_axes, 0, change.position, change.value});
}

Operand KernelBuilder::converted(const Operand& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  return map(fmt::format("{}_{}", value.name, to_string(dtype)), value.shape(),
             [&](const Index& i) { return cast(dtype, value(i)); });
}

Kernel KernelBuilder::finish(const std::vector<Operand>& outputs) {
  for (const Operand& output : outputs) kernel_.outputs.push_back(output.name);
  Kernel kernel = remove_unused_stages(simplify(kernel_));
  const std::vector<std::string> sizes = sizes_of(kernel);
  for (Stage& stage : kernel.stages) stage = name_axes(stage, sizes);
  return kernel;
}

Operand KernelBuilder::add(Stage stage) {
  Operand result{stage.name, stage.type()};
  for (const Expr& extent : result.shape()) {
    if (extent.as_integer().value_or(0) < 0) {
      throw InputError("the result would have the shape {}", describe(result.shape()));
    }
  }
  kernel_.stages.push_back(std::move(stage));
  return result;
}

Index with(Index list, size_t at, Expr value) {
  list.at(at) = std::move(value);
  return list;
}

Index without(Index list, size_t at) {
  HONE_CHECK(at < list.size());
  list.erase(position(list, at));
  return list;
}

Index inserted(Index list, size_t at, Expr value) {
  list.insert(position(list, at), std::move(value));
  return list;
}

Index joined(Index front, const Index& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Index part(const Index& list, size_t begin, size_t end) {
  return {position(list, begin), position(list, end)};
}

Index from(const Index& list, size_t begin) { return part(list, begin, list.size()); }

Expr flatten_index(const Index& index, const Shape& shape) {
  Expr offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) offset = offset * shape[d] + index[d];
  return offset;
}

Index unflatten_index(const Expr& offset, const Shape& shape) {
  Index index;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr whole = offset / element_count(from(shape, d + 1));
    index.push_back(d == 0 ? whole : whole % shape[d]);
  }
  return index;
}

}  // namespace hone::ops
