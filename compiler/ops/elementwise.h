#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ops/kernel_builder.h"

/// Operators that make each element from the same place of their operands, or from the place alone.
namespace hone::ops {

using Formula = std::function<Expr(const std::vector<Expr>& elements)>;

/// Applies `formula` to operands broadcast against each other.
Kernel elementwise(std::string name, const std::vector<TensorType>& operands,
                   const Formula& formula);

/// Applies `formula` in the working type, and keeps the operand's type.
Kernel activation(std::string name, const TensorType& x,
                  const std::function<Expr(const Expr&)>& formula);

/// A kernel with no inputs.
Kernel generate(std::string name, const Shape& shape, const KernelBuilder::Element& element);

Kernel full(const Shape& shape, const Expr& value);

/// A tensor of `shape` that holds `values` in row-major order.
Kernel list(DType dtype, const Shape& shape, const std::vector<Expr>& values);

/// `start`, `start` + `step` and so on, short of `limit`, in their type. Floats are counted in
/// `counting`, if that is given.
Kernel arange(const Expr& start, const Expr& limit, const Expr& step,
              std::optional<DType> counting = {});

/// Broadcasts, except that a condition of rank 1 beside operands of a higher rank picks whole rows.
Kernel where(const TensorType& condition, const TensorType& a, const TensorType& b);

/// A leaky ReLU with one slope for each place along `axis`.
Kernel prelu(const TensorType& x, const TensorType& slopes, size_t axis);

/// Zeroes all but the upper or lower triangle of the last two axes, from `diagonal` on.
Kernel triangle(const TensorType& x, bool upper, const Expr& diagonal);

}  // namespace hone::ops
