#pragma once

#include <string>

#include "compiler/loops/lower/lowered_kernel.h"

namespace hone::procedure {

/// The text of a kernel that computes what `kernel` does by these loops, on which only the passes
/// that any device could run have run. Its stages prepare the constants.
///
/// The language cannot hold assembly. Loops that have some come as `to_text` prints them.
std::string text_as_kernel(const Kernel& kernel, const LoweredKernel& lowered);

}  // namespace hone::procedure
