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

std::vector<Array> copies_of(Device& device, std::span<const Tensor> tensors) {
  std::vector<Array> arrays;
  for (const Tensor& tensor : tensors) arrays.push_back(Array::copy_of(device, tensor));
  return arrays;
}

}  // namespace hone::gpu
