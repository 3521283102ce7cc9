#include "runners/trial/cold_memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runners/trial/inputs.h"
#include "runtime/devices/traits.h"

namespace hone {
namespace {

constexpr int64_t mebibyte = 1 << 20;
constexpr size_t tiny_bytes = 1024;

}  // namespace

int64_t ColdMemory::bytes_for(const Target& target) {
  const int64_t cache_bytes = target.l3_bytes + target.l2_bytes * target.threads;
  return std::clamp<int64_t>(3 * cache_bytes / mebibyte, 8, 512) * mebibyte;
}

ColdMemory::ColdMemory(const Target& target) {
  const int64_t blocks = bytes_for(target) / mebibyte;
  ring_ = allocate_pages(static_cast<size_t>(blocks * mebibyte));
  std::byte* first = ring_.data.get();
  fill_uniform(Tensor(DType::f32, {mebibyte / 4}, ring_.data), -0.05, 0.05, 0);
  for (int64_t i = 1; i < blocks; ++i) std::memcpy(first + i * mebibyte, first, mebibyte);
  if (gpu::Device* device = open_device_with_memory(target))
    gpu_ring_ = gpu::Array::copy_of(*device, Tensor(DType::u8, {blocks * mebibyte}, ring_.data));
}

std::optional<size_t> ColdMemory::next_slice(DType dtype, size_t size) {
  // Encoded weights are words of `u32`.
  const bool is_weight =
      is_float(dtype) || dtype == DType::i8 || dtype == DType::u8 || dtype == DType::u32;
  if (!is_weight || size < tiny_bytes || size > ring_.size / 2) return std::nullopt;

  if (next_ + size > ring_.size) next_ = 0;
  const size_t unit = gpu_ring_.device != nullptr ? gpu::alignment : buffer_alignment;
  return std::exchange(next_, next_ + (size + unit - 1) / unit * unit);
}

Tensor ColdMemory::stand_in_for(const Tensor& constant) {
  const std::optional<size_t> start = next_slice(constant.dtype(), constant.bytes().size());
  if (!start) return constant;
  return {constant.dtype(), constant.shape(), {ring_.data, ring_.data.get() + *start}};
}

gpu::Array ColdMemory::stand_in_for(const gpu::Array& constant) {
  gpu::Array stand_in = constant;
  if (const std::optional<size_t> start = next_slice(constant.dtype, constant.byte_count()))
    stand_in.memory = {gpu_ring_.memory.address + *start, gpu_ring_.memory.owner};
  return stand_in;
}

void ColdMemory::rewind_on_gpu() {
  next_ = 0;
  // The halves are alike, so the copy changes nothing.
  const int64_t half = gpu_ring_.byte_count() / (2 * mebibyte) * mebibyte;
  const gpu::Address start = gpu_ring_.memory.address;
  gpu_ring_.device->copy(start + half, start, half);
}

}  // namespace hone
