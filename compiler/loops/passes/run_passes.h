#pragma once

#include <span>
#include <string_view>

#include "compiler/loops/loop_ir.h"
#include "compiler/loops/loop_pass.h"

namespace hone {

struct NamedPass {
  std::string_view name;
  LoopKernel (*run)(const LoopKernel&);
};

/// Runs `passes` in order on what `build_loops` gave. It verifies the result, and for an observer
/// each step. A fault is a bug in Hone, so it throws `BrokenInvariant`.
LoopKernel run_passes(LoopKernel loops, std::span<const NamedPass> passes,
                      const LoopObserver& observer);

/// Runs an embedding program's pass on the loops of `kernel` for a CPU. Throws `InputError` if the
/// result is not valid, or is not called in the same way.
LoopKernel run_user_pass(const LoopPass& pass, const Kernel& kernel, const LoopKernel& loops);

}  // namespace hone
