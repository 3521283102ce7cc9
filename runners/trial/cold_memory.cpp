#include "runners/trial/cold_memory.h"

#include <algorithm>
#include <cstring>

#include "runners/trial/inputs.h"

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
}

Tensor ColdMemory::stand_in_for(const Tensor& constant) {
  const size_t size = constant.bytes().size();
  const DType dtype = constant.dtype();
  const bool is_weight = is_float(dtype) || dtype == DType::i8 || dtype == DType::u8;
  if (!is_weight || size < tiny_bytes || size > ring_.size / 2) return constant;

  if (next_ + size > ring_.size) next_ = 0;
  std::byte* start = ring_.data.get() + next_;
  next_ += (size + buffer_alignment - 1) / buffer_alignment * buffer_alignment;
  return {dtype, constant.shape(), {ring_.data, start}};
}

}  // namespace hone
