#include "runtime/vm/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"

namespace hone::vm {

void require_output_fits(const Value& value, const std::string& name, DType dtype,
                         const std::vector<int64_t>& shape) {
  if (dtype == value.dtype && shape == value.shape) return;
  throw InputError("the output \"{}\" is {}[{}], but the tensor given for it is {}[{}]", name,
                   to_string(value.dtype), fmt::join(value.shape, ", "), to_string(dtype),
                   fmt::join(shape, ", "));
}

const Tensor* Outputs::storage_for(size_t output, const Value& value) {
  if (given_.empty()) return &made_[output].emplace(value.dtype, value.shape);
  const Tensor& tensor = given_[output];
  const bool fits =
      tensor.dtype() == value.dtype && std::ssize(tensor.bytes()) == value.byte_count();
  return fits ? &tensor : nullptr;
}

void Outputs::deliver(size_t output, const Value& value, const std::string& name) {
  const Tensor* tensor = nullptr;
  if (given_.empty()) {
    std::optional<Tensor>& made = made_[output];
    tensor = &made.emplace(made ? made->reshaped(value.shape) : Tensor(value.dtype, value.shape));
  } else {
    tensor = &given_[output];
  }
  require_output_fits(value, name, tensor->dtype(), tensor->shape());
  const std::span<std::byte> bytes = tensor->bytes();
  if (bytes.data() != value.data()) std::copy_n(value.data(), bytes.size(), bytes.data());
}

std::vector<Tensor> Outputs::take() {
  std::vector<Tensor> tensors;
  tensors.reserve(made_.size());
  for (std::optional<Tensor>& tensor : made_) {
    HONE_CHECK(tensor.has_value());
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

}  // namespace hone::vm
