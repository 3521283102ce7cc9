#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/state/buffer.h"

namespace hone::state {

/// One tensor of a session's state, on the module's device. A call only stages its next value, so
/// one that fails changes nothing.
///
/// A cache has one buffer, with room along its axis, and a call writes past its end. Any other
/// tensor is dense, and has two buffers that take turns.
class Carried {
 public:
  /// It is a cache if `capacity` is not 0. `input` must outlive it.
  Carried(gpu::Device* device, const TensorSignature& input, std::optional<size_t> axis,
          int64_t capacity)
      : input_(&input), axis_(axis), capacity_(capacity), current_(device), next_(device) {}

  bool is_cache() const { return capacity_ > 0; }
  /// The one along which it grows, if any.
  std::optional<size_t> axis() const { return axis_; }
  int64_t length() const { return is_set_ && axis_ ? shape_[*axis_] : 0; }

  bool is_set() const { return is_set_; }
  void clear() { is_set_ = false; }
  /// Throws `InputError` for a tensor that does not fit the input or the capacity.
  void assign(const Tensor& tensor);
  /// The same, but it stays unset until a call has been committed.
  void start_from(const Tensor& tensor);
  Tensor copy() const;
  /// For a cache.
  void truncate(int64_t length) { shape_[axis_.value()] = length; }

  /// Makes `value` the input of a call.
  void lend(vm::Value& value) const;
  /// These two are as in `vm::Outputs`.
  bool lend_next(vm::Value& value);
  void stage(const vm::Value& value, vm::Launcher& launcher);
  /// Stages the present value.
  void keep();
  void commit();

 private:
  /// Calls `copy(offset, bytes)` for each run of a dense tensor that is contiguous in the buffer.
  template <typename Copy>
  void for_each_run(const Tensor& tensor, const Copy& copy) const;
  void require_fits(DType dtype, const std::vector<int64_t>& shape) const;

  const TensorSignature* input_;
  std::optional<size_t> axis_;
  int64_t capacity_;
  bool is_set_ = false;
  std::vector<int64_t> shape_;
  Buffer current_;

  std::vector<int64_t> next_shape_;
  Buffer next_;
  bool is_in_next_ = false;
  std::optional<Tensor> fresh_;  ///< A cache's next value, if the call made it anew.
};

}  // namespace hone::state
