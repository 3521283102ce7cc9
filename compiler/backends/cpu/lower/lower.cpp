#include "compiler/backends/cpu/lower/lower.h"

#include <array>
#include <utility>

#include "compiler/backends/cpu/lower/build_loops.h"
#include "compiler/backends/guarded.h"
#include "compiler/loops/passes/allocate_scratch.h"
#include "compiler/loops/passes/skip_tasks.h"
#include "compiler/loops/passes/unroll_loops.h"

namespace hone {
namespace {

constexpr auto passes = std::to_array<NamedPass>({
    {"unroll_loops", unroll_loops},
    {"allocate_scratch", allocate_scratch},  // It needs the `runs_if` that the next one removes.
    {"skip_tasks", skip_tasks},
});

}  // namespace

LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const LowerOptions& options) {
  const auto build = [&](const Kernel& part, const Schedule& its_schedule, bool is_guard) {
    return build_loops(part, its_schedule, target, is_guard ? std::nullopt : options.slot);
  };
  LoweredKernel result = build_guarded(kernel, schedule, target, build);
  if (options.user_pass) result.loops = run_user_pass(options.user_pass, kernel, result.loops);
  result.loops = run_passes(std::move(result.loops), passes, options.observer);
  return result;
}

}  // namespace hone
