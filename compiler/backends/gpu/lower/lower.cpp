#include "compiler/backends/gpu/lower/lower.h"

#include <array>
#include <utility>

#include "compiler/backends/gpu/lower/buffers.h"
#include "compiler/backends/gpu/lower/build_loops.h"
#include "compiler/backends/written.h"
#include "compiler/kernel/procedure.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/passes/double_buffer.h"
#include "compiler/loops/passes/flag_failures.h"
#include "compiler/loops/passes/narrow_indices.h"
#include "compiler/loops/passes/skip_blocks.h"
#include "runtime/base/error.h"

namespace hone::gpu {
namespace {

constexpr auto passes = std::to_array<NamedPass>({
    {"double_buffer", double_buffer},  // First, since it takes a write to end a step's fetching.
    {"flag_failures", flag_failures},
    {"skip_blocks", skip_blocks},
    {"narrow_indices", narrow_indices},  // Last, since the others write their indices in `i64`.
});

void require_parameters_fit(const Kernel& kernel, const LoopKernel& loops, const Gpu& gpu) {
  // Each takes 8 bytes of what the API guarantees, and OpenCL's buffers come with an offset.
  const bool is_opencl = gpu.api == "opencl";
  const size_t most = ((is_opencl ? 128 : 512) - loops.sizes.size()) / (is_opencl ? 2 : 1);
  for (const Phase& launch : loops.phases) {
    if (const size_t count = parameters_of(loops, launch).size(); count > most) {
      throw InputError("{} uses {} tensors at once, but {} can pass only {}", kernel.name, count,
                       gpu.api, most);
    }
  }
}

LoweredKernel build(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const std::optional<Slot>& slot) {
  const Gpu& gpu = target.gpu.value();
  const auto build_part = [&](const Kernel& part, const Schedule& its_schedule, bool is_guard) {
    return build_loops(part, its_schedule, gpu, is_guard ? std::nullopt : slot);
  };
  if (!kernel.procedure) return build_guarded(kernel, schedule, target, build_part);
  for_each_node(kernel.procedure->steps, [&](const Expr& node) { require_type_on(gpu, node); });
  const procedure::Machine machine{.instructions = {.has_f64 = gpu.has_f64},
                                   .stored_as = buffer_type,
                                   .block_threads = gpu.block_threads,
                                   .shared_bytes = gpu.shared_limit()};
  return build_written(kernel, schedule, target, machine, build_part);
}

}  // namespace

LoweredKernel portable_loops(const Kernel& kernel, const Schedule& schedule, const Target& target) {
  LoweredKernel result = build(kernel, schedule, target, std::nullopt);
  result.loops = double_buffer(result.loops);
  return result;
}

LoweredKernel lower(const Kernel& kernel, const Schedule& schedule, const Target& target,
                    const LoopObserver& observer, const std::optional<Slot>& slot) {
  LoweredKernel result = build(kernel, schedule, target, slot);
  result.loops = run_passes(std::move(result.loops), passes, observer);
  require_parameters_fit(kernel, result.loops, target.gpu.value());
  return result;
}

}  // namespace hone::gpu
