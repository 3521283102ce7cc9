#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/rename.h"

/// Turns a sum of `f32` products by weights into one of bytes. Each column of the weights gets a
/// step when compiling. Each row of the data gets a step and a zero point in each call; under a
/// window, a whole image is one row.
///
///     y[i, j] = sum(x[i, r] * w[r, j])
///       ->  y[i, j] = (sum(codes[i, r] * v[r, j]) - zero[i] * sum(v[r, j])) * step[i] * unit[j]
///
/// A row or a column that holds a NaN or an infinity has a NaN for its step.
namespace hone {

/// Whether the data is an input of the kernel, which may be padded with zeros, and the sum cannot
/// overflow. `weights` says which factor is the constant.
bool can_quantize(const Kernel& kernel, const Stage& product, size_t weights);

/// The kernel that quantises the data. Its one input has the name that it has in `kernel`. Its
/// outputs are the codes, of type `codes`, the steps and the zero points.
Kernel quantizer_for(const Kernel& kernel, const Stage& product, size_t weights, DType codes);

/// The stages that replace the product. `quantized` are the inputs that hold the quantiser's
/// outputs.
std::vector<Stage> quantized_product(const Kernel& kernel, const Stage& product, size_t weights,
                                     const std::vector<Input>& quantized, NameSupply& names);

}  // namespace hone
