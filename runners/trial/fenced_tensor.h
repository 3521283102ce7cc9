#pragma once

#include <span>
#include <vector>

#include "runtime/base/tensor.h"

namespace hone {

/// A tensor between pages that cannot be touched. The gaps that alignment leaves around it hold a
/// pattern that reads as NaN, so a stray access either faults, spoils the result or leaves a mark.
class FencedTensor {
 public:
  FencedTensor(DType dtype, const std::vector<int64_t>& shape);

  const Tensor& tensor() const { return tensor_; }
  size_t memory_bytes() const { return pages_.size(); }

  /// From now on, a write faults.
  void make_read_only() const;

  /// Whether the page after it faults, as it does at first. A masked access whose idle lanes reach
  /// such a page is many times slower, so it must not while code is timed.
  void guard_end(bool faults) const;

  /// Whether the gaps still hold their pattern.
  bool fences_stand() const;

 private:
  std::span<std::byte> gap_before() const;
  std::span<std::byte> gap_after() const;

  std::span<std::byte> pages_;  ///< Those that can be touched; `tensor_` owns them.
  Tensor tensor_;
};

}  // namespace hone
