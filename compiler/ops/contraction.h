#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/ops/kernel_builder.h"

/// Sums of products.
namespace hone::ops {

/// NumPy's: leading axes broadcast, and an operand of rank 1 is a vector.
Kernel matmul(const TensorType& a, const TensorType& b);

/// x[..., k] by w[n, k], plus bias[n].
Kernel dense(const TensorType& x, const TensorType& w, const std::optional<TensorType>& bias);

struct Gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 1;
  std::optional<TensorType> c;  ///< Broadcasts to the result.
};

/// alpha * a * b + beta * c.
Kernel gemm(const TensorType& a, const TensorType& b, const Gemm& options);

/// NumPy's, with an implicit result, ellipses, diagonals and broadcasting. Operands are contracted
/// in pairs, the cheapest first.
Kernel einsum(std::string_view equation, const std::vector<TensorType>& operands);

}  // namespace hone::ops
