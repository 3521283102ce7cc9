#pragma once

#include "compiler/kernel/expr.h"

namespace hone::gpu {

/// Replaces each function that a CPU takes from libm with `f64` arithmetic, since PTX has no such
/// library and NVIDIA's comes only with the toolkit. Results are within 1e-13 of libm's,
/// relatively, and `pow` within 1e-12. `sin`, `cos` and `tan` give NaN beyond 2^50.
Expr expand_functions(const Expr& expr);

}  // namespace hone::gpu
