#pragma once

#include <cstdint>
#include <span>

#include "runtime/base/bytes.h"
#include "runtime/devices/cpu/code_image.h"
#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/vm/arena.h"

namespace hone::vm {

/// Runs CPU kernels: the runtime's side of runtime/devices/cpu/kernel_abi.h.
class Launcher {
 public:
  explicit Launcher(int threads) : pool_(threads) {}

  /// Provides the scratch that the next `launch` needs, for as long as the result is held. It may
  /// move the arena, so take buffers' addresses afterwards.
  Arena::Block reserve_scratch(const KernelEntry& kernel, std::span<const int64_t> sizes,
                               Arena& arena, bool poisoned);

  KernelStatus launch(const KernelEntry& kernel, std::span<const int64_t> sizes,
                      std::span<void* const> buffers, const Arena::Block& shared_scratch);

  /// Frees the threads' scratch if calls no longer need it.
  void end_call();

  ThreadPool& pool() { return pool_; }
  int64_t peak_scratch_bytes() const { return peak_stride_ * pool_.threads(); }

 private:
  static KernelStatus parallel_for(const KernelContext* context, TaskFunction task, int64_t count);

  ThreadPool pool_;
  /// Outside the arena, so that each thread's part stays in its own core's cache.
  Bytes thread_scratch_;
  int64_t scratch_stride_ = 0;
  int64_t peak_stride_ = 0;
  Demand scratch_demand_;
};

}  // namespace hone::vm
