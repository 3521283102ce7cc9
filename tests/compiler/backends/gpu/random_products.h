#pragma once

#include <random>
#include <utility>

#include "compiler/backends/gpu/instructions/table.h"
#include "runtime/base/tensor.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {

/// A kernel with a sum of products, and a schedule that uses `row` for it. The extents are aligned
/// or not, and some are symbolic. The schedule is a point of the space, or has tiles and depths
/// that are no powers of two. On `exact_inputs` the sums are exact in any order.
std::pair<KernelCase, Schedule> random_matrix_case(const gpu::MatrixInstruction& row,
                                                   const Target& target, std::mt19937_64& random);

/// Floats are small multiples of a quarter, and bytes take every value.
std::vector<Tensor> exact_inputs(const KernelCase& drawn, std::mt19937_64& random);

}  // namespace hone
