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
  const auto* array = std::get_if<gpu::Array>(&given_[output]);
  if (array == nullptr || !GpuLauncher::is_usable(*array)) return false;
  if (array->dtype != value.dtype || array->byte_count() != value.byte_count()) return false;
  value.place_in(*array);
  return true;
}

void GpuOutputs::deliver(size_t output, const Value& value, const std::string& name) {
  if (const auto* array = std::get_if<gpu::Array>(&given_[output])) {
    require_output_fits(value, name, array->dtype, array->shape);
    launcher_->copy(value, array->memory.address);
    return;
  }
  const auto& tensor = std::get<Tensor>(given_[output]);
  require_output_fits(value, name, tensor.dtype(), tensor.shape());
  launcher_->read(value, tensor.bytes());
}

bool NewGpuOutputs::lend(size_t output, Value& value) {
  if (made_[output].order) return false;
  made_[output] = launcher_->new_output(value);
  value.place_in(made_[output]);
  return true;
}

void NewGpuOutputs::deliver(size_t output, const Value& value, const std::string&) {
  gpu::StreamArray& made = made_[output];
  if (!made.order) made = launcher_->new_output(value);
  HONE_CHECK(made.dtype == value.dtype && made.byte_count() == value.byte_count());
  made.shape = value.shape;
  launcher_->copy(value, made.memory.address);
}

}  // namespace hone::vm
