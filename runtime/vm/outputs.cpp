#include "runtime/vm/outputs.h"

#include <fmt/format.h>

#include <utility>

#include "runtime/base/error.h"

namespace hone::vm {
namespace {

void require_output_fits(const Value& value, const std::string& name, DType dtype,
                         const std::vector<int64_t>& shape) {
  if (dtype == value.dtype && shape == value.shape) return;
  throw InputError("the output \"{}\" is {}[{}], but the tensor given for it is {}[{}]", name,
                   to_string(value.dtype), fmt::join(value.shape, ", "), to_string(dtype),
                   fmt::join(shape, ", "));
}

}  // namespace

bool HostOutputs::lend(size_t output, Value& value) {
  if (!launcher_->uses_host_memory()) return false;
  const Tensor& tensor =
      given_.empty() ? made_[output].emplace(value.dtype, value.shape) : given_[output];
  if (tensor.dtype() != value.dtype || std::ssize(tensor.bytes()) != value.byte_count())
    return false;
  value.borrowed = tensor.bytes().data();
  return true;
}

void HostOutputs::deliver(size_t output, const Value& value, const std::string& name) {
  const Tensor* tensor = nullptr;
  if (given_.empty()) {
    std::optional<Tensor>& made = made_[output];
    tensor = &made.emplace(made ? made->reshaped(value.shape) : Tensor(value.dtype, value.shape));
  } else {
    tensor = &given_[output];
  }
  require_output_fits(value, name, tensor->dtype(), tensor->shape());
  launcher_->read(value, tensor->bytes());
}

std::vector<Tensor> HostOutputs::take() {
  std::vector<Tensor> tensors;
  tensors.reserve(made_.size());
  for (std::optional<Tensor>& tensor : made_) {
    HONE_CHECK(tensor.has_value());
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

bool GpuOutputs::lend(size_t output, Value& value) {
  const gpu::Array& array = given_[output];
  if (array.dtype != value.dtype || array.byte_count() != value.byte_count()) return false;
  value.on_gpu = array.memory.address;
  return true;
}

void GpuOutputs::deliver(size_t output, const Value& value, const std::string& name) {
  const gpu::Array& array = given_[output];
  require_output_fits(value, name, array.dtype, array.shape);
  const bool is_in_place = !value.block && value.on_gpu == array.memory.address;
  if (is_in_place || value.byte_count() == 0) return;
  array.device->copy(array.memory.address, launcher_->settle(value), value.byte_count());
}

}  // namespace hone::vm
