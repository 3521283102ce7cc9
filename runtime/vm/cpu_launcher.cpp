#include "runtime/vm/cpu_launcher.h"

#include <algorithm>
#include <atomic>

#include "runtime/base/error.h"

namespace hone::vm {
namespace {

using Clock = std::chrono::steady_clock;

/// Prefetchers run ahead as far as the end of a page, so threads share none.
constexpr int64_t scratch_alignment = 4096;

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

Tensor CpuLauncher::view(const Value& value) {
  return {value.dtype, value.shape, {arena_.pages(), value.data()}};
}

void CpuLauncher::read(const Value& from, std::span<std::byte> to) {
  if (from.data() != to.data()) std::copy_n(from.data(), to.size(), to.data());
}

void CpuLauncher::write(const Value& to, std::span<const std::byte> from) {
  if (from.data() != to.data()) std::ranges::copy(from, to.data());
}

void CpuLauncher::copy(KernelCall::Buffer from, KernelCall::Buffer to, int64_t bytes) {
  std::copy_n(from.value->data() + from.offset, bytes, to.value->data() + to.offset);
}

Arena::Block CpuLauncher::reserve_scratch(const KernelEntry& kernel, const KernelCall& call) {
  ScratchSizes needed{};
  kernel.scratch_sizes(call.sizes.data(), &needed);
  scratch_demand_.note(needed.thread_bytes * pool_.threads());
  if (needed.thread_bytes > scratch_stride_) {
    // Attention needs a little more for each token.
    const int64_t bytes = std::max(needed.thread_bytes, scratch_stride_ + scratch_stride_ / 2);
    const int64_t stride = (bytes + scratch_alignment - 1) & -scratch_alignment;
    thread_scratch_ = allocate_pages(stride * pool_.threads());
    scratch_stride_ = stride;
    peak_stride_ = std::max(peak_stride_, stride);
  }
  for (int thread = 0; call.poisons_scratch && thread < pool_.threads(); ++thread)
    std::fill_n(thread_scratch_.data.get() + thread * scratch_stride_, needed.thread_bytes, poison);
  if (needed.common_bytes <= 0) return {};
  Arena::Block common = arena_.allocate(needed.common_bytes);
  if (call.poisons_scratch) std::fill_n(common.data(), needed.common_bytes, poison);
  return common;
}

void CpuLauncher::end_call() {
  arena_.end_call();
  if (!scratch_demand_.end_call()) return;
  thread_scratch_ = {};
  scratch_stride_ = 0;
}

std::chrono::nanoseconds CpuLauncher::launch(const Module::Loaded& module, const KernelCall& call) {
  return module.executable.kernels[call.kernel].offloaded ? run_offloaded(module, call)
                                                          : run_native(module, call);
}

std::chrono::nanoseconds CpuLauncher::run_offloaded(const Module::Loaded& module,
                                                    const KernelCall& call) {
  const KernelCode& kernel = module.executable.kernels[call.kernel];
  const OffloadedCode& code = kernel.offloaded.value();
  std::vector<Value> scratch;
  for (const int64_t bytes : code.scratch_bytes)
    scratch.push_back({DType::u8, {bytes}, allocate(bytes)});
  std::vector<KernelCall::Buffer> all(call.buffers.begin(), call.buffers.end());
  for (const Value& value : scratch) all.push_back({&value});

  std::vector<KernelCall::Buffer> for_host;
  for (const int32_t number : code.host_buffers) for_host.push_back(all.at(number));
  KernelCall host_call = call;
  host_call.buffers = for_host;
  const auto host_time = for_host.empty() ? Clock::duration() : run_native(module, host_call);

  std::vector<std::span<std::byte>> for_device;
  for (const int32_t number : code.device_buffers) {
    const auto& [value, offset] = all.at(number);
    for_device.emplace_back(value->data() + offset, value->byte_count() - offset);
  }
  const Clock::time_point start = Clock::now();
  const auto device_time = module.plugin.value().run(kernel.name, code.code, for_device);
  if (device_time) simulating_time_ += Clock::now() - start - *device_time;
  return host_time + device_time.value_or(Clock::now() - start);
}

std::chrono::nanoseconds CpuLauncher::run_native(const Module::Loaded& module,
                                                 const KernelCall& call) {
  const KernelEntry& kernel = module.entries[call.kernel];
  // This may move the arena, so it comes before the addresses are taken.
  const Arena::Block scratch = reserve_scratch(kernel, call);
  addresses_.clear();
  for (const auto& [value, offset] : call.buffers) addresses_.push_back(value->data() + offset);
  const KernelContext context{.buffers = addresses_.data(),
                              .sizes = call.sizes.data(),
                              .common_scratch = scratch ? scratch.data() : nullptr,
                              .parallel_for = parallel_for,
                              .executor = this};
  const Clock::time_point start = call.is_timed ? Clock::now() : Clock::time_point();
  if (kernel.run(&context) != KernelStatus::ok) {
    throw InputError("an index is out of range in the kernel {}",
                     module.executable.kernels[call.kernel].name);
  }
  return call.is_timed ? Clock::now() - start : Clock::duration();
}

KernelStatus CpuLauncher::parallel_for(const KernelContext* context, TaskFunction task,
                                       int64_t count) {
  auto& self = *static_cast<CpuLauncher*>(context->executor);
  ParallelLoop loop{context, task, self.thread_scratch_.data.get(), self.scratch_stride_};
  self.pool_.run(count, ParallelLoop::run_task, &loop);
  return loop.status.load(std::memory_order_relaxed);
}

}  // namespace hone::vm
