#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Turns a convolution by constant weights into Winograd's algorithm, on output tiles of `tile` by
/// `tile`: 2 or 4 for a 3x3 window, and 2 for a 5x5 one or for a 3x3 one of stride 2.
std::optional<Kernel> apply_winograd(const Kernel& kernel, int tile);

/// The same for a 3x3 convolution of bytes, in tiles of 2x2. It is exact, so it needs no guard.
std::optional<Kernel> apply_winograd_to_bytes(const Kernel& kernel);

/// Passes the images and weights for which `apply_winograd` keeps each result's error in proportion
/// to the inputs that define it.
std::optional<Kernel> winograd_guard(const Kernel& kernel, int tile);

}  // namespace hone
