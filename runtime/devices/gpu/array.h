#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// A dense, row-major tensor in a device's memory. Copies share their elements.
struct Array {
  /// Not cleared.
  static Array allocate(Device& device, DType dtype, std::vector<int64_t> shape);
  static Array copy_of(Device& device, const Tensor& tensor);

  int64_t byte_count() const { return count_elements(dtype, shape) * byte_size(dtype); }

  /// The tensor has as many bytes.
  void upload(const Tensor& from) const;
  void download(const Tensor& to) const;

  Device* device = nullptr;
  DType dtype = DType::f32;
  std::vector<int64_t> shape;
  Memory memory;
};

/// An array that work on a stream of the embedding program's may still be computing.
struct StreamArray : Array {
  std::shared_ptr<StreamMemory> order;
};

std::vector<Array> copies_of(Device& device, std::span<const Tensor> tensors);

}  // namespace hone::gpu
