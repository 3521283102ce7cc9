#pragma once

#include <random>
#include <vector>

#include "runtime/base/tensor.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {

/// Attention on operands of `dtype`, in one of the forms that models give it. Masks, layouts and
/// the treatment of hidden rows vary, heads may share keys, and lengths may be symbolic.
KernelCase random_attention(DType dtype, std::mt19937_64& random);

/// Its masks hide some keys, and all the keys of the first row. If `is_odd`, a few elements of one
/// operand are infinite or NaN.
std::vector<Tensor> attention_inputs(const KernelCase& drawn, bool is_odd, std::mt19937_64& random);

}  // namespace hone
