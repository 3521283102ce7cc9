#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/devices/gpu/array.h"
#include "runtime/vm/launcher.h"

namespace hone::vm {

/// Runs GPU kernels. Their launches gather until the host needs a result, and then reach the device
/// as one list. Calls at the same sizes give the same list, which a driver can replay.
class GpuLauncher final : public Launcher {
 public:
  explicit GpuLauncher(gpu::Device& device);

  bool uses_host_memory() const override { return false; }
  /// Only plans: the device's memory grows to fit when it is next used.
  Arena::Block allocate(int64_t bytes) override { return plan_.allocate(gpu::padded(bytes)); }
  Tensor view(const Value& value) override;
  void read(const Value& from, std::span<std::byte> to) override;
  void write(const Value& to, std::span<const std::byte> from) override;
  std::chrono::nanoseconds launch(const Module::Loaded& module, const KernelCall& call) override;
  void end_call() override;
  void abandon_call() override;

  /// Runs what has gathered, so that the value is ready. Its address is valid until the next
  /// `allocate`.
  gpu::Address settle(const Value& value);

  /// Runs what has gathered, and returns the device's time for all launches since the last wait.
  std::chrono::nanoseconds wait();

  int64_t peak_bytes() const { return plan_.peak_bytes(); }

 private:
  /// The kernel's tensors, then its scratch, then its flag if it checks indices.
  std::vector<gpu::Address> prepare_buffers(const KernelCode& kernel, const KernelCall& call);
  /// Runs what has gathered, and returns the device's time for it.
  std::chrono::nanoseconds flush();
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
