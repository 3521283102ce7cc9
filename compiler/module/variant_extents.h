#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// The symbolic extents of the kernel's loops, by which a call picks among its variants. Axes that
/// schedules merge count as one, so a batch of 64 single tokens runs the code for 64 rows.
Shape variant_extents(const Kernel& kernel);

}  // namespace hone
