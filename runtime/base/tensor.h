#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/base/dtype.h"

namespace hone {

/// Allocations are aligned to a cache line, which is also the widest vector.
inline constexpr int64_t buffer_alignment = 64;

/// Throws `InputError` when no tensor may have so many axes.
void require_possible_rank(size_t rank);

/// Throws `InputError` when an extent is negative or the bytes cannot be counted.
int64_t count_elements(DType dtype, const std::vector<int64_t>& shape);

/// A dense, row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  /// Allocates zeroed elements. Throws `InputError` for a negative or overflowing shape.
  Tensor(DType dtype, std::vector<int64_t> shape);

  /// Views elements that `data` keeps alive.
  Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t element_count() const { return element_count_; }
  std::span<std::byte> bytes() const {
    return {data_.get(), static_cast<size_t>(element_count_ * byte_size(dtype_))};
  }

  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), bytes().size() / sizeof(T)};
  }

  /// The same elements under a shape with the same count.
  Tensor reshaped(std::vector<int64_t> shape) const;

  /// Elements of any type by flat index. `u64` values pass through `int64_t` bit for bit.
  double get_float(int64_t index) const;
  int64_t get_integer(int64_t index) const;
  void set_float(int64_t index, double value) const;
  void set_integer(int64_t index, int64_t value) const;

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
  int64_t element_count_;
  std::shared_ptr<std::byte> data_;
};

}  // namespace hone
