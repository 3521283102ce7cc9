#include "runtime/vm/launcher.h"

#include <algorithm>
#include <atomic>

namespace hone::vm {
namespace {

/// Prefetchers run ahead as far as the end of a page, so threads share none.
constexpr int64_t scratch_granule = 4096;

struct ParallelLoop {
  const KernelContext* context;
  TaskFunction task;
  std::byte* scratch;
  int64_t scratch_stride;
  std::atomic<KernelStatus> status{KernelStatus::ok};

  static void run_task(void* self, int64_t index, int thread) {
    auto& loop = *static_cast<ParallelLoop*>(self);
    const KernelStatus result =
        loop.task(loop.context, index, loop.scratch + thread * loop.scratch_stride);
    if (result != KernelStatus::ok) loop.status.store(result, std::memory_order_relaxed);
  }
};

}  // namespace

Arena::Block Launcher::reserve_scratch(const KernelEntry& kernel, std::span<const int64_t> sizes,
                                       Arena& arena, bool poisoned) {
  ScratchSizes needed{};
  kernel.scratch_sizes(sizes.data(), &needed);
  scratch_demand_.note(needed.thread_bytes * pool_.threads());
  if (needed.thread_bytes > scratch_stride_) {
    const int64_t stride = (needed.thread_bytes + scratch_granule - 1) & -scratch_granule;
    thread_scratch_ = allocate_pages(stride * pool_.threads());
    scratch_stride_ = stride;
    peak_stride_ = std::max(peak_stride_, stride);
  }
  for (int thread = 0; poisoned && thread < pool_.threads(); ++thread)
    std::fill_n(thread_scratch_.data.get() + thread * scratch_stride_, needed.thread_bytes, poison);
  if (needed.shared_bytes <= 0) return {};
  Arena::Block shared = arena.allocate(needed.shared_bytes);
  if (poisoned) std::fill_n(shared.data(), needed.shared_bytes, poison);
  return shared;
}

void Launcher::end_call() {
  if (!scratch_demand_.end_call()) return;
  thread_scratch_ = {};
  scratch_stride_ = 0;
}

KernelStatus Launcher::launch(const KernelEntry& kernel, std::span<const int64_t> sizes,
                              std::span<void* const> buffers, const Arena::Block& shared_scratch) {
  const KernelContext context{.buffers = buffers.data(),
                              .sizes = sizes.data(),
                              .shared_scratch = shared_scratch ? shared_scratch.data() : nullptr,
                              .parallel_for = parallel_for,
                              .executor = this};
  return kernel.run(&context);
}

KernelStatus Launcher::parallel_for(const KernelContext* context, TaskFunction task,
                                    int64_t count) {
  auto& self = *static_cast<Launcher*>(context->executor);
  ParallelLoop loop{context, task, self.thread_scratch_.data.get(), self.scratch_stride_};
  self.pool_.run(count, ParallelLoop::run_task, &loop);
  return loop.status.load(std::memory_order_relaxed);
}

}  // namespace hone::vm
