#include "runtime/public/dlpack.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/devices/table.h"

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
  std::shared_ptr<gpu::StreamMemory> on_gpu;
};

void delete_exported(DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }

Exported* export_tensor(Tensor tensor) {
  auto* exported = new Exported{{}, DescribedTensor(std::move(tensor))};
  exported->dl_tensor = exported->owner.view();
  exported->manager_ctx = exported;
  exported->deleter = delete_exported;
  return exported;
}

/// There is one more than the axes, so that even a scalar's strides are not null.
std::vector<int64_t> row_major_strides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size() + 1, 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  return strides;
}

/// Touches no element, so they may be on any device.
Tensor view_layout(const DLTensor& tensor, std::string_view role, std::string_view name) {
  const auto refusal = [&](std::string_view why) {
    return InputError("the {} \"{}\" {}", role, name, why);
  };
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

DLManagedTensor* to_dlpack(Tensor tensor) { return export_tensor(std::move(tensor)); }

DLManagedTensor* to_dlpack(const gpu::StreamArray& array) {
  auto* start = reinterpret_cast<std::byte*>(array.memory.address.pointer());
  Exported* exported = export_tensor({array.dtype, array.shape, {array.memory.owner, start}});
  exported->dl_tensor.device = gpu::dlpack_device_of(*array.device);
  exported->on_gpu = array.order;
  return exported;
}

gpu::StreamMemory& stream_memory_of(const DLManagedTensor& tensor) {
  if (tensor.deleter == delete_exported) {
    if (const auto& memory = static_cast<const Exported*>(tensor.manager_ctx)->on_gpu)
      return *memory;
  }
  throw InputError("the tensor is not an output of hone_run_on_stream");
}

DLDevice dlpack_device_of(const Module& module) {
  return module.device() == nullptr ? DLDevice{kDLCPU, 0} : gpu::dlpack_device_of(*module.device());
}

Tensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name) {
  if (tensor.device.device_type == kDLCPU) return view_layout(tensor, role, name);
  throw InputError("the {} \"{}\" is not in host memory{}", role, name,
                   tensor.device.device_type == kDLCUDA
                       ? "; only a call on a stream takes tensors that are on a GPU"
                       : "");
}

AnyTensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name,
                      const Module& module) {
  const auto [type, number] = tensor.device;
  if (type == kDLCPU) return view_layout(tensor, role, name);
  if (type != kDLCUDA && type != kDLCUDAManaged) {
    throw InputError(
        "the {} \"{}\" is on a device of DLPack type {}, and not in host or CUDA memory", role,
        name, static_cast<int>(type));
  }
  const DLDevice home = dlpack_device_of(module);
  if (home.device_type != kDLCUDA) {
    throw InputError("the {} \"{}\" is in CUDA memory, but the module was not compiled for CUDA",
                     role, name);
  }
  // Every GPU can reach managed memory.
  if (type == kDLCUDA && number != home.device_id) {
    throw InputError(
        "the {0} \"{1}\" is on cuda:{2}, but the module is on cuda:{3}; load it on cuda:{2}", role,
        name, number, home.device_id);
  }
  const Tensor layout = view_layout(tensor, role, name);
  const auto start = gpu::Address::at(reinterpret_cast<uint64_t>(layout.bytes().data()));
  return gpu::Array{module.device(), layout.dtype(), layout.shape(), {start}};
}

}  // namespace hone
