#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/devices/array.h"
#include "runtime/vm/bytecode.h"
#include "runtime/vm/value.h"

namespace hone::vm {

/// Runs GPU kernels. Their launches gather until the host needs a result, and then reach the device
/// as one list. Calls at the same sizes give the same list, which a driver can replay.
class GpuLauncher {
 public:
  explicit GpuLauncher(gpu::Device& device);

  /// Only plans: the device's memory grows to fit when it is next used.
  Arena::Block allocate(int64_t bytes) { return plan_.allocate(gpu::padded(bytes)); }
  int64_t peak_bytes() const { return plan_.peak_bytes(); }

  /// One in the arena has no allocation until the launches are flushed.
  static gpu::Address address_of(const Value& value) {
    return value.block ? gpu::Address{0, value.block.offset()} : value.on_gpu;
  }

  void enqueue(const KernelCode& kernel, std::span<const gpu::Function> functions,
               std::span<const int64_t> sizes, std::vector<gpu::Address> addresses,
               bool poisons_scratch);

  /// Runs what has gathered, and returns the device's time for it. Throws `InputError` if an index
  /// was out of range.
  std::chrono::nanoseconds flush();

  /// Frees the device's arena if calls no longer need it. Nothing may be gathered or allocated.
  void end_call();

  /// Forgets what has gathered.
  void discard();

  /// Flushes, so that the value is ready. The result is valid until the next `allocate`.
  gpu::Array settle(const Value& value);

  /// Of all flushes since it was last asked for.
  std::chrono::nanoseconds take_time() { return std::exchange(time_, {}); }

 private:
  void grow_arena();
  gpu::Address resolve(gpu::Address address) const;
  void clear_flags();

  gpu::Device* device_;
  std::unique_ptr<gpu::Stream> stream_;
  Arena plan_{Arena::Backing::none};
  gpu::Memory arena_;
  int64_t arena_bytes_ = 0;
  std::vector<gpu::Launch> pending_;  ///< Their addresses in the arena have no allocation yet.
  gpu::Memory flags_;                 ///< An `i32` for each of `checking_`, which it sets to fail.
  std::vector<std::string> checking_;
  std::chrono::nanoseconds time_{};
};

}  // namespace hone::vm
