#pragma once

#include <string_view>

#include "compiler/graph/graph.h"
#include "compiler/passes/precisions.h"
#include "compiler/passes/region.h"

/// Passes that store `f32` tensors as 16-bit floats, and widen them again in each reader. They
/// narrow every tensor that holds only widened 16-bit values, which loses nothing. They round a
/// tensor only if it has a `Value::declared` type or is chosen, and then for all its readers.
namespace hone {

/// Rounds the factors of products, and the tensors that these are moved or scaled from. It must run
/// before constants are folded, which would widen small weights.
///
///     h = relu(a);  y = sum(h[i, r] * f32(w[r, j]))
///       ->  h = f16(relu(a));  y = sum(f32(h[i, r]) * f32(w[r, j]))
Function narrow_factors(const Function& function);

/// The same, for a target that otherwise keeps such tensors wide: it rounds for just the products
/// that gain by it, and leaves a block that has none alone. Needs constants marked.
Function narrow_matrix_factors(const Function& function, const Precisions& precisions);

inline constexpr std::string_view stored_suffix = " stored";

/// Makes a region of each large `f32` result of a short product by weights, which takes about as
/// long to move as to compute. Its name is the value's, and `stored_suffix`. The factors of
/// matrix products are left to `narrow_products`. Needs kernels fused.
Function narrow_storage(const Function& function, const Precisions& precisions,
                        const Chooser& choose);

/// Rounds what passes between kernels, once they are fused. Statistics and their terms, such as a
/// variance and its squares, stay `f32`: they may overflow where the norm that uses them does not.
Function narrow_results(const Function& function);

}  // namespace hone
