#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

/// Calls `compile` with `wanted`. Each time that LLVM crashes, it tries another schedule: the
/// analytic model's best at these sizes, then simpler ones, and last one with no vectors. Returns
/// what LLVM did with `wanted`, if it crashed. Throws `Error` if no schedule is left.
std::optional<std::string> with_fallback(const Kernel& kernel, const Target& target,
                                         const Schedule& wanted, const Bindings& sizes,
                                         const std::function<void(const Schedule&)>& compile);

}  // namespace hone
