#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Winograd's algorithm in tiles of 2x2, for a 3x3 convolution of `bf16` factors whose kernel
/// rounds the weights itself. It transforms in `f32`, and rounds the transformed weights in place
/// of the weights. Its products then have `bf16` factors too.
std::optional<Kernel> apply_rounded_winograd(const Kernel& kernel);

std::optional<Kernel> rounded_winograd_guard(const Kernel& kernel);

}  // namespace hone
