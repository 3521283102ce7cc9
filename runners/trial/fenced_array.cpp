#include "runners/trial/fenced_array.h"

#include <array>
#include <vector>

namespace hone {
namespace {

constexpr int64_t gap_bytes = 64 * gpu::alignment;

std::vector<std::byte> pattern() { return std::vector(gap_bytes, std::byte{0xff}); }

std::array<gpu::Address, 2> gaps_of(const gpu::Array& array) {
  return {array.memory.address + -gap_bytes, array.memory.address + array.byte_count()};
}

}  // namespace

gpu::Array fenced_copy(gpu::Device& device, const Tensor& tensor) {
  gpu::Array array{&device, tensor.dtype(), tensor.shape()};
  array.memory = device.allocate(array.byte_count() + 2 * gap_bytes);
  array.memory.address.offset += gap_bytes;
  array.upload(tensor);
  for (const gpu::Address gap : gaps_of(array)) device.upload(gap, pattern());
  return array;
}

bool fences_stand(const gpu::Array& array) {
  std::vector<std::byte> found(gap_bytes);
  for (const gpu::Address gap : gaps_of(array)) {
    array.device->download(found, gap);
    if (found != pattern()) return false;
  }
  return true;
}

}  // namespace hone
