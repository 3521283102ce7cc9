#include "runtime/state/carried.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/vm/machine.h"

namespace hone::state {

template <typename Copy>
void Carried::for_each_run(const Tensor& tensor, const Copy& copy) const {
  const std::span<std::byte> bytes = tensor.bytes();
  if (!is_cache() || bytes.empty()) return copy(0, bytes);
  int64_t row = byte_size(tensor.dtype());
  for (size_t d = *axis_ + 1; d < tensor.shape().size(); ++d) row *= tensor.shape()[d];
  const int64_t run = row * tensor.shape()[*axis_];
  for (int64_t i = 0; i * run < std::ssize(bytes); ++i)
    copy(i * row * capacity_, bytes.subspan(i * run, run));
}

void Carried::require_fits(DType dtype, const std::vector<int64_t>& shape) const {
  const auto allows = [](int64_t wanted, int64_t extent) {
    return wanted == TensorSignature::symbolic || wanted == extent;
  };
  if (dtype != input_->dtype || !std::ranges::equal(input_->shape, shape, allows)) {
    throw InputError("the state \"{}\" must be {}, not {}[{}]", input_->name, input_->type_text,
                     to_string(dtype), fmt::join(shape, ", "));
  }
  if (is_cache()) vm::require_within_capacity(shape[*axis_], capacity_);
}

void Carried::start_from(const Tensor& tensor) {
  require_fits(tensor.dtype(), tensor.shape());
  std::vector<int64_t> room = tensor.shape();
  if (is_cache()) room[*axis_] = capacity_;
  current_.reserve(count_elements(tensor.dtype(), room) * byte_size(tensor.dtype()));
  for_each_run(tensor, [&](int64_t offset, auto bytes) { current_.write(offset, bytes); });
  shape_ = tensor.shape();
}

void Carried::assign(const Tensor& tensor) {
  start_from(tensor);
  is_set_ = true;
}

Tensor Carried::copy() const {
  Tensor tensor(input_->dtype, shape_);
  for_each_run(tensor, [&](int64_t offset, auto bytes) { current_.read(offset, bytes); });
  return tensor;
}

void Carried::lend(vm::Value& value) const {
  value.dtype = input_->dtype;
  value.shape = shape_;
  current_.lend_to(value);
}

bool Carried::lend_next(vm::Value& value) {
  if (is_cache()) return false;
  next_.reserve(value.byte_count());
  next_.lend_to(value);
  return true;
}

void Carried::keep() {
  next_shape_ = shape_;
  is_in_next_ = false;
  fresh_.reset();
}

void Carried::stage(const vm::Value& value, vm::Launcher& launcher) {
  require_fits(value.dtype, value.shape);
  keep();
  next_shape_ = value.shape;
  if (current_.holds(value)) return;
  if (is_cache()) {
    launcher.read(value, fresh_.emplace(value.dtype, value.shape).bytes());
    return;
  }
  is_in_next_ = true;
  if (next_.holds(value)) return;
  next_.reserve(value.byte_count());
  next_.take(value, launcher);
}

void Carried::commit() {
  if (fresh_) start_from(*std::exchange(fresh_, {}));
  if (std::exchange(is_in_next_, false)) std::swap(current_, next_);
  shape_ = next_shape_;
  is_set_ = true;
}

}  // namespace hone::state
