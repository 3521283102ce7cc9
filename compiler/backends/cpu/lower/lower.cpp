#include "compiler/backends/cpu/lower/lower.h"

#include <array>
#include <utility>

#include "compiler/backends/cpu/lower/build_loops.h"
#include "compiler/backends/written.h"
#include "compiler/loops/passes/allocate_scratch.h"
#include "compiler/loops/passes/keep_in_registers.h"
#include "compiler/loops/passes/skip_tasks.h"
#include "compiler/loops/passes/unroll_loops.h"

namespace hone {
namespace {

constexpr auto passes = std::to_array<NamedPass>({
    {"unroll_loops", unroll_loops},
    {"allocate_scratch", allocate_scratch},  // It needs the `runs_if` that the next one removes.
    {"skip_tasks", skip_tasks},
});

/// Of a procedure's parallel loop, whose iterations may take very different times.
constexpr int64_t tasks_for_a_thread = 32;

}  // namespace

LoweredKernel portable_loops(const Kernel& kernel, const Schedule& schedule, const Target& target,
                             const std::optional<Slot>& slot) {
  const auto build = [&](const Kernel& part, const Schedule& its_schedule, bool is_guard) {
    return build_loops(part, its_schedule, target, is_guard ? std::nullopt : slot);
  };
  if (!kernel.procedure) return build_guarded(kernel, schedule, target, build);
  const procedure::Machine machine{
      .instructions = instructions_of(target),
      .stored_as = storage_type,
      .lanes = static_cast<int>(target.vector_bytes() / byte_size(DType::f32)),
      .most_tasks = tasks_for_a_thread * target.threads};
  LoweredKernel written = build_written(kernel, schedule, target, machine, build);
  if (schedule.form == Schedule::Form::written) written.loops = keep_in_registers(written.loops);
  return written;
}

LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const LowerOptions& options) {
  LoweredKernel result = portable_loops(kernel, schedule, target, options.slot);
  if (options.user_pass) result.loops = run_user_pass(options.user_pass, kernel, result.loops);
  result.loops = run_passes(std::move(result.loops), passes, options.observer);
  return result;
}

}  // namespace hone
