#include "runtime/devices/gpu/array.h"

#include <utility>

#include "runtime/base/error.h"

namespace hone::gpu {

Array Array::allocate(Device& device, DType dtype, std::vector<int64_t> shape) {
  Array array{&device, dtype, std::move(shape)};
  array.memory = device.allocate(padded(array.byte_count()));
  return array;
}

Array Array::copy_of(Device& device, const Tensor& tensor) {
  Array array = allocate(device, tensor.dtype(), tensor.shape());
  array.upload(tensor);
  return array;
}

void Array::upload(const Tensor& from) const {
  HONE_CHECK(std::ssize(from.bytes()) == byte_count());
  if (byte_count() > 0) device->upload(memory.address, from.bytes());
}

void Array::download(const Tensor& to) const {
  HONE_CHECK(std::ssize(to.bytes()) == byte_count());
  if (byte_count() > 0) device->download(to.bytes(), memory.address);
}

/// Small tensors share their allocations, of which a Vulkan driver may allow only 4,096.
std::vector<Array> copies_of(Device& device, std::span<const Tensor> tensors) {
  constexpr int64_t block_bytes = 4 << 20;
  std::vector<Array> arrays;
  for (size_t first = 0; first < tensors.size(); first = arrays.size()) {
    const auto bytes_of = [&](size_t i) { return padded(std::ssize(tensors[i].bytes())); };
    int64_t total = bytes_of(first);
    size_t end = first + 1;
    while (end < tensors.size() && total + bytes_of(end) <= block_bytes) total += bytes_of(end++);
    Memory place = device.allocate(total);
    for (size_t i = first; i < end; ++i) {
      arrays.push_back({&device, tensors[i].dtype(), tensors[i].shape(), place});
      arrays.back().upload(tensors[i]);
      place.address = place.address + bytes_of(i);
    }
  }
  return arrays;
}

}  // namespace hone::gpu
