#pragma once

#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/vm/launcher.h"

namespace hone::vm {

/// Runs each kernel at once: the runtime's side of runtime/devices/cpu/kernel_abi.h.
class CpuLauncher final : public Launcher {
 public:
  CpuLauncher(int threads, ThreadPool::Workers workers) : pool_(threads, workers) {}

  bool uses_host_memory() const override { return true; }
  Arena::Block allocate(int64_t bytes) override { return arena_.allocate(bytes); }
  Tensor view(const Value& value) override;
  void read(const Value& from, std::span<std::byte> to) override;
  void write(const Value& to, std::span<const std::byte> from) override;
  void copy(KernelCall::Buffer from, KernelCall::Buffer to, int64_t bytes) override;
  std::chrono::nanoseconds launch(const Module::Loaded& module, const KernelCall& call) override;
  void end_call() override;
  void abandon_call() override {}

  ThreadPool& pool() { return pool_; }
  int64_t peak_bytes() const { return arena_.peak_bytes() + peak_stride_ * pool_.threads(); }

  /// Over all calls: how much longer a plug-in's calls took than it says that its device did.
  std::chrono::nanoseconds simulating_time() const { return simulating_time_; }

 private:
  std::chrono::nanoseconds run_native(const Module::Loaded& module, const KernelCall& call);
  std::chrono::nanoseconds run_offloaded(const Module::Loaded& module, const KernelCall& call);
  /// Provides each thread's scratch, and returns the scratch that they have in common.
  Arena::Block reserve_scratch(const KernelEntry& kernel, const KernelCall& call);
  static KernelStatus parallel_for(const KernelContext* context, TaskFunction task, int64_t count);

  ThreadPool pool_;
  Arena arena_;
  std::vector<void*> addresses_;  ///< Kept for its capacity.
  /// Outside the arena, so that each thread's part stays in its own core's cache.
  Bytes thread_scratch_;
  int64_t scratch_stride_ = 0;
  int64_t peak_stride_ = 0;
  Demand scratch_demand_;
  std::chrono::nanoseconds simulating_time_{};
};

}  // namespace hone::vm
