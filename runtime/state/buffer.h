#pragma once

#include <cstdint>
#include <span>

#include "runtime/base/bytes.h"
#include "runtime/vm/launcher.h"

namespace hone::state {

/// Memory that outlasts a call, on a GPU or else on the host.
class Buffer {
 public:
  explicit Buffer(gpu::Device* device) : device_(device) {}

  /// The contents are lost if it has to grow.
  void reserve(int64_t bytes);

  void write(int64_t offset, std::span<const std::byte> from) const;
  void read(int64_t offset, std::span<std::byte> to) const;
  /// Copies a value of the running call to the start.
  void take(const vm::Value& value, vm::Launcher& launcher) const;

  /// Makes this the place of the value's elements.
  void lend_to(vm::Value& value) const;
  bool holds(const vm::Value& value) const;

 private:
  gpu::Device* device_;
  int64_t size_ = 0;
  Bytes on_host_;
  gpu::Memory on_gpu_;
};

}  // namespace hone::state
