#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/vm/loaded_module.h"

namespace hone::vm {

struct KernelCall {
  /// A tensor that the kernel reads or writes, from `offset` bytes on.
  struct Buffer {
    const Value* value = nullptr;
    int64_t offset = 0;
  };

  int32_t kernel = 0;  ///< Among the module's.
  std::span<const int64_t> sizes;
  std::span<const Buffer> buffers;
  bool poisons_scratch = false;
  bool is_timed = false;
};

/// What the machine asks of the device that a module is for: memory for its tensors, and calls of
/// its kernels. A kernel may be put off until a tensor is read or the call ends.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Whether kernels can read and write the host's tensors where they are.
  virtual bool uses_host_memory() const = 0;

  /// Not cleared.
  virtual Arena::Block allocate(int64_t bytes) = 0;

  /// The value as a host's tensor: its own elements, or else a copy of them.
  virtual Tensor view(const Value& value) = 0;
  // These two take as many bytes as the value has, and skip elements that are in place already.
  virtual void read(const Value& from, std::span<std::byte> to) = 0;
  virtual void write(const Value& to, std::span<const std::byte> from) = 0;
  /// Between two values that lie apart.
  virtual void copy(KernelCall::Buffer from, KernelCall::Buffer to, int64_t bytes) = 0;

  /// A timed call has finished on return, and gives its time. An index that is out of range throws
  /// `InputError`, here or from whichever function runs the kernel later.
  virtual std::chrono::nanoseconds launch(const Module::Loaded& module, const KernelCall& call) = 0;

  /// Finishes all kernels, and frees the memory that calls no longer need. No block may be left.
  virtual void end_call() = 0;
  /// Drops the kernels that were put off.
  virtual void abandon_call() = 0;
};

}  // namespace hone::vm
