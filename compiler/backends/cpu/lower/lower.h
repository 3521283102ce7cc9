#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_ir.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

struct LoweredKernel {
  LoopKernel loops;
  /// The inputs that are still read, the outputs of `prepare`, then the kernel's outputs.
  std::vector<std::string> arguments;
  std::optional<Kernel> prepare;  ///< What is computed from constants alone.
};

struct Structure;

/// What `LoweredKernel::arguments` lists.
std::vector<std::string> arguments_of(const Structure& structure,
                                      const std::optional<Kernel>& prepare);

/// Builds the loops that a schedule describes. Throws `IllegalSchedule`.
LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const std::optional<Slot>& slot = {});

}  // namespace hone
