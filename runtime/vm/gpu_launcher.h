#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/gpu/array.h"
#include "runtime/devices/gpu/stream.h"
#include "runtime/vm/index_flags.h"
#include "runtime/vm/launcher.h"

namespace hone::vm {

/// Runs GPU kernels. Their launches gather until the host needs a result, and then reach the device
/// as one list. Calls that take one path give lists of the same kernels, which a driver can replay.
class GpuLauncher final : public Launcher {
 public:
  explicit GpuLauncher(gpu::Device& device);

  bool uses_host_memory() const override { return false; }
  /// Only plans: the device's memory grows to fit when it is next used.
  Arena::Block allocate(int64_t bytes) override { return plan_.allocate(gpu::padded(bytes)); }
  Tensor view(const Value& value) override;
  void read(const Value& from, std::span<std::byte> to) override;
  void write(const Value& to, std::span<const std::byte> from) override;
  void copy(KernelCall::Buffer from, KernelCall::Buffer to, int64_t bytes) override;
  std::chrono::nanoseconds launch(const Module::Loaded& module, const KernelCall& call) override;
  void end_call() override;
  void abandon_call() override;

  /// Whether kernels can use the array where it is.
  static bool is_usable(const gpu::Array& array);

  /// The array itself if it is usable, and otherwise a copy in the arena.
  Value value_of(const gpu::Array& array);
  Value value_of(const Tensor& tensor);

  /// Takes as many bytes as the value has, and skips elements that are in place already.
  void copy(const Value& from, gpu::Address to);

  /// Times all launches from now until the next `wait`.
  void start_timing() { is_timing_ = true; }
  /// Finishes all work, and returns the device's time for the launches that were timed.
  std::chrono::nanoseconds wait();

  /// Runs `call` with its work on a stream of the embedding program's, and ends the call without
  /// waiting. An index that is out of range then fails a later call, or `wait`.
  void call_on(gpu::StreamHandle stream, const std::function<void()>& call);
  /// For an output, during `call_on`.
  gpu::StreamArray new_output(const Value& like);
  /// Holds `owner` until the work of the latest `call_on` has finished.
  void keep(std::shared_ptr<void> owner);

  int64_t peak_bytes() const { return plan_.peak_bytes(); }

 private:
  struct Range {
    gpu::Address start;
    int64_t bytes = 0;
  };

  /// The device's memory for the plan's offsets.
  struct Backing {
    gpu::Memory memory;
    int64_t bytes = 0;
  };

  /// The kernel's tensors, then its scratch, then its flag if it checks indices.
  std::vector<Range> prepare_buffers(const KernelCode& kernel, const KernelCall& call);
  /// Gives the stream what has gathered. If that is timed, waits for it and returns its time.
  std::chrono::nanoseconds flush(bool is_timed = false);
  /// Flushes, so that the stream's next work finds the value. The address is valid until the next
  /// `allocate`.
  gpu::Address settle(const Value& value);
  /// Waits for the stream, and throws if an index was out of range.
  void synchronize();
  void end_call_on_stream(Backing set_aside);

  void grow_arena();
  void retire_arena();
  gpu::Address resolve(gpu::Address address) const;

  gpu::Device* device_;
  Arena plan_{Arena::Backing::none};
  Backing arena_;
  bool arena_has_values_ = false;
  std::vector<gpu::Memory> retired_;  ///< Earlier arenas, which work in flight may use.
  std::vector<gpu::Launch> pending_;  ///< Their addresses in the arena have no allocation yet.
  IndexFlags flags_;
  bool is_timing_ = false;
  std::chrono::nanoseconds time_{};
  bool is_on_callers_stream_ = false;
  gpu::BorrowingStream* borrower_ = nullptr;  ///< The stream, from the first `call_on`.
  std::unique_ptr<gpu::Stream> stream_;       ///< Last, to finish its work before memory is freed.
};

}  // namespace hone::vm
