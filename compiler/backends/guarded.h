#pragma once

#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

/// A schedule with a guarded rewrite is lowered as three kernels, which run as one:
///
///     passes = guard(x);  if (passes) y = rewritten(x);  if (!passes) y = direct(x)
namespace hone {

struct GuardedPart {
  Kernel kernel;
  Schedule schedule;
  /// It runs only if the guard's result is this. The guard itself always runs.
  std::optional<bool> runs_if;
};

/// The guard, the kernel under `schedule`, and the kernel under its default direct schedule. There
/// are none if no rewrite has a guard.
std::vector<GuardedPart> guarded_parts(const Kernel& kernel, const Schedule& schedule,
                                       const Target& target);

}  // namespace hone
