#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Accumulates `f32` sums in `f64`.
std::optional<Kernel> widen_sums(const Kernel& kernel);

/// Scans 16-bit floats in `f32`. A scan continues from the element that it last stored, so that
/// element must have full precision.
Kernel widen_half_scans(const Kernel& kernel);

}  // namespace hone
