#include "runtime/public/dlpack.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr uint8_t boolean_code = 6;  // `kDLBool`, which headers before DLPack 0.8 lack.

uint8_t code_of(DType dtype) {
  if (dtype == DType::boolean) return boolean_code;
  if (dtype == DType::bf16) return kDLBfloat;
  if (is_float(dtype)) return kDLFloat;
  return is_signed(dtype) ? kDLInt : kDLUInt;
}

std::optional<DType> from_dlpack(DLDataType given) {
  for (int number = 0; number <= static_cast<int>(DType::f64); ++number) {
    const DLDataType type = to_dlpack(static_cast<DType>(number));
    if (type.code == given.code && type.bits == given.bits && type.lanes == given.lanes) {
      return static_cast<DType>(number);
    }
  }
  return std::nullopt;
}

/// The stride of an axis of extent 1 means nothing, and libraries put anything there.
bool is_row_major(const DLTensor& tensor) {
  int64_t stride = 1;
  for (int axis = tensor.ndim; tensor.strides != nullptr && axis-- > 0;) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

struct Exported : DLManagedTensor {
  DescribedTensor owner;
};

/// There is one more than the axes, so that even a scalar's strides are not null.
std::vector<int64_t> row_major_strides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size() + 1, 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return strides;
}

}  // namespace

DLDataType to_dlpack(DType dtype) {
  return {code_of(dtype), static_cast<uint8_t>(8 * byte_size(dtype)), 1};
}

DescribedTensor::DescribedTensor(Tensor tensor)
    : tensor_(std::move(tensor)),
      strides_(row_major_strides(tensor_.shape())),
      view_{.data = tensor_.bytes().data(),
            .device = {kDLCPU, 0},
            .ndim = static_cast<int>(tensor_.shape().size()),
            .dtype = to_dlpack(tensor_.dtype()),
            .shape = const_cast<int64_t*>(tensor_.shape().data()),
            .strides = strides_.data()} {}

DLManagedTensor* to_dlpack(Tensor tensor) {
  auto* exported = new Exported{{}, DescribedTensor(std::move(tensor))};
  exported->dl_tensor = exported->owner.view();
  exported->manager_ctx = exported;
  exported->deleter = [](DLManagedTensor* self) {
    delete static_cast<Exported*>(self->manager_ctx);
  };
  return exported;
}

Tensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name) {
  const auto refusal = [&](std::string_view why) {
    return InputError("the {} \"{}\" {}", role, name, why);
  };
  if (tensor.device.device_type != kDLCPU) throw refusal("is not in host memory");
  const std::optional<DType> dtype = from_dlpack(tensor.dtype);
  if (!dtype) {
    throw refusal(fmt::format("has a type that Hone lacks: DLPack code {}, {} bits, {} lanes",
                              tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes));
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw refusal("has no shape");
  }
  auto* start = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  Tensor view(*dtype, {tensor.shape, tensor.shape + tensor.ndim},
              {std::shared_ptr<std::byte>(), start});
  if (view.element_count() == 0) return view;
  if (tensor.data == nullptr) throw refusal("has no data");
  if (!is_row_major(tensor)) throw refusal("is not dense and row-major; make it contiguous");
  if (reinterpret_cast<uintptr_t>(start) % byte_size(*dtype) != 0) {
    throw refusal("is not aligned to its elements");
  }
  return view;
}

}  // namespace hone
