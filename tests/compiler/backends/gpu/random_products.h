#pragma once

#include <random>

#include "compiler/backends/gpu/instructions/table.h"
#include "runtime/base/tensor.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {

/// A kernel with a sum of products that `row` takes. Its extents are aligned or not, and some are
/// symbolic. On `exact_inputs` its sums are exact in any order.
KernelCase random_product(const gpu::MatrixInstruction& row, std::mt19937_64& random);

/// A schedule that uses `row`, as a user might write it: tiles and depths that are no powers of
/// two.
Schedule random_matrix_schedule(const KernelCase& drawn, const gpu::MatrixInstruction& row,
                                const Target& target, std::mt19937_64& random);

/// Floats are small multiples of a quarter, and bytes take every value.
std::vector<Tensor> exact_inputs(const KernelCase& drawn, std::mt19937_64& random);

}  // namespace hone
