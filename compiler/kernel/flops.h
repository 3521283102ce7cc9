#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// The product of the extents. `sizes` binds every symbolic size.
double count_points(const std::vector<Axis>& axes, const Bindings& sizes = {});

/// The floating-point operations in one call, by the kernel's definition: 2mnk for a matmul.
/// Arithmetic and functions such as `exp` count one each. Loads, casts, comparisons and selects are
/// free, as are stages computed from constants alone. `sizes` binds every symbolic size.
double count_flops(const Kernel& kernel, const Bindings& sizes = {});

}  // namespace hone
