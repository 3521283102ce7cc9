#include "runtime/base/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

std::shared_ptr<std::byte> allocate_zeroed(size_t bytes) {
  // Large tensors get pages of their own, which come zeroed and return to the system when freed.
  if (bytes >= size_t{1} << 20) return allocate_pages(bytes).data;
  constexpr std::align_val_t alignment{buffer_alignment};
  void* memory = std::memset(operator new(bytes, alignment), 0, bytes);
  return {static_cast<std::byte*>(memory), [](std::byte* p) { operator delete(p, alignment); }};
}

}  // namespace

void require_possible_rank(size_t rank) {
  if (rank > limits::rank)
    throw InputError("a tensor has {} axes, and the limit is {}", rank, limits::rank);
}

int64_t count_elements(DType dtype, const std::vector<int64_t>& shape) {
  require_possible_rank(shape.size());
  int64_t count = 1;
  int64_t span = byte_size(dtype);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(span, std::max<int64_t>(extent, 1), &span) ||
        span > limits::tensor_bytes) {
      throw InputError("no tensor can have the shape [{}]", fmt::join(shape, ", "));
    }
    count *= extent;
  }
  return count;
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape) : Tensor(dtype, std::move(shape), nullptr) {
  data_ = allocate_zeroed(element_count_ * byte_size(dtype));
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      element_count_(count_elements(dtype_, shape_)),
      data_(std::move(data)) {}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  Tensor result(dtype_, std::move(shape), data_);
  HONE_CHECK(result.element_count_ == element_count_);
  return result;
}

double Tensor::get_float(int64_t index) const {
  if (dtype_ == DType::f32) return elements<float>()[index];
  if (dtype_ == DType::f64) return elements<double>()[index];
  if (dtype_ == DType::u64) return static_cast<double>(elements<uint64_t>()[index]);
  if (is_float(dtype_)) return decode_half(dtype_, elements<uint16_t>()[index]);
  return static_cast<double>(get_integer(index));
}

int64_t Tensor::get_integer(int64_t index) const {
  HONE_CHECK(!is_float(dtype_));
  switch (byte_size(dtype_)) {
    case 1:
      return wrap_to(dtype_, elements<uint8_t>()[index]);
    case 2:
      return wrap_to(dtype_, elements<uint16_t>()[index]);
    case 4:
      return wrap_to(dtype_, elements<uint32_t>()[index]);
    default:
      return elements<int64_t>()[index];
  }
}

void Tensor::set_float(int64_t index, double value) const {
  HONE_CHECK(is_float(dtype_));
  if (dtype_ == DType::f32) {
    elements<float>()[index] = static_cast<float>(value);
  } else if (dtype_ == DType::f64) {
    elements<double>()[index] = value;
  } else {
    elements<uint16_t>()[index] = encode_half(dtype_, value);
  }
}

void Tensor::set_integer(int64_t index, int64_t value) const {
  if (is_float(dtype_)) {
    set_float(index, static_cast<double>(value));
    return;
  }
  switch (byte_size(dtype_)) {
    case 1:
      elements<uint8_t>()[index] = static_cast<uint8_t>(wrap_to(dtype_, value));
      break;
    case 2:
      elements<uint16_t>()[index] = static_cast<uint16_t>(value);
      break;
    case 4:
      elements<uint32_t>()[index] = static_cast<uint32_t>(value);
      break;
    default:
      elements<int64_t>()[index] = value;
  }
}

}  // namespace hone
