#pragma once

#include <optional>
#include <string>

#include "compiler/loops/loop_ir.h"

namespace hone {

/// Describes the first place where `kernel` breaks a rule of loop_ir.h, if there is one:
///
///     `x` is an input, so it cannot be written, in `x[i.0] = v.2` of phase 0
///
/// It checks names, types, lanes, buffers and barriers. It does not check that indices are in
/// bounds, or that tasks keep out of each other's way.
std::optional<std::string> verify_loops(const LoopKernel& kernel);

}  // namespace hone
