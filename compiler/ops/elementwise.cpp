#include "compiler/ops/elementwise.h"

#include <utility>

#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {

Kernel elementwise(std::string name, const std::vector<TensorType>& operands,
                   const Formula& formula) {
  Shape shape;
  for (const TensorType& operand : operands) shape = broadcast_shapes(shape, operand.shape);
  KernelBuilder k(std::move(name));
  std::vector<Operand> inputs;
  for (const TensorType& operand : operands) {
    const std::string input = operands.size() == 1 ? "x" : fmt::format("x{}", inputs.size());
    inputs.push_back(k.broadcast_input(input, operand, shape));
  }
  return k.finish({k.map("y", shape, [&](const Index& i) {
    std::vector<Expr> elements;
    for (const Operand& input : inputs) elements.push_back(input.broadcast(i, shape));
    return formula(elements);
  })});
}

Kernel activation(std::string name, const TensorType& x,
                  const std::function<Expr(const Expr&)>& formula) {
  return elementwise(std::move(name), {x}, [&](const std::vector<Expr>& elements) {
    return cast(x.dtype, formula(widen(elements[0])));
  });
}

Kernel generate(std::string name, const Shape& shape, const KernelBuilder::Element& element) {
  KernelBuilder k(std::move(name));
  return k.finish({k.map("y", shape, element)});
}

Kernel full(const Shape& shape, const Expr& value) {
  return generate("full", shape, [&](const Index&) { return value; });
}

Kernel list(DType dtype, const Shape& shape, const std::vector<Expr>& values) {
  return generate("list", shape, [&](const Index& i) {
    Expr value = values.empty() ? integer_constant(dtype, 0) : values.front();
    for (size_t n = 1; n < values.size(); ++n) {
      value = select(equal(flatten_index(i, shape), static_cast<int64_t>(n)), values[n], value);
    }
    return value;
  });
}

Kernel arange(const Expr& start, const Expr& limit, const Expr& step,
              std::optional<DType> counting) {
  if (step == like(step, 0)) throw InputError("the step of a range is 0");
  const DType dtype = start->dtype;
  const auto wide = [&](const Expr& x) { return is_float(dtype) ? widen(x) : cast(DType::i64, x); };
  const auto real = [&](const Expr& x) { return cast(counting.value_or(working_type(dtype)), x); };
  const Expr count = is_float(dtype)
                         ? cast(DType::i64, ceil((real(limit) - real(start)) / real(step)))
                         : -((wide(start) - wide(limit)) / wide(step));
  return generate("arange", {maximum(count, 0)}, [&](const Index& i) {
    return cast(dtype, wide(start) + cast(wide(step)->dtype, i[0]) * wide(step));
  });
}

Kernel where(const TensorType& condition, const TensorType& a, const TensorType& b) {
  TensorType chooser = condition;
  if (chooser.shape.size() == 1) {
    chooser.shape.resize(std::max({a.shape.size(), b.shape.size(), size_t{1}}), 1);
  }
  return elementwise("where", {chooser, a, b}, [](const std::vector<Expr>& x) {
    return select(cast(DType::boolean, x[0]), x[1], x[2]);
  });
}

Kernel prelu(const TensorType& x, const TensorType& slopes, size_t axis) {
  KernelBuilder k("prelu");
  const Operand in = k.input("x", x);
  const Operand slope = k.input("slope", expect_shape("the slopes", slopes, {x.shape[axis]}));
  return k.finish(
      {k.map("y", x.shape, [&](const Index& i) { return leaky_relu(in(i), slope({i[axis]})); })});
}

Kernel triangle(const TensorType& x, bool upper, const Expr& diagonal) {
  require_rank_at_least("the input", x, 2);
  KernelBuilder k("triangle");
  const Operand in = k.input("x", x);
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const Expr offset = i.back() - i[i.size() - 2];
    const Expr kept = upper ? less_equal(diagonal, offset) : less_equal(offset, diagonal);
    return select(kept, in(i), like(in(i), 0));
  })});
}

}  // namespace hone::ops
