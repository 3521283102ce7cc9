#pragma once

#include "compiler/ops/emitter.h"

namespace hone::ops {

/// The discrete Fourier transform of each column, in n log n steps for any length.
///
/// `x` is `f32` or `f64` `[parts, length, columns]`: real parts, and then imaginary ones if `parts`
/// is 2. The result is `[2, bins, columns]`, the first `bins` frequencies. An inverse transform is
/// not scaled.
Value fourier_transform(Emitter& graph, const Value& x, const Expr& bins, bool is_inverse);

}  // namespace hone::ops
