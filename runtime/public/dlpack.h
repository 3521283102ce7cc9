#pragma once

#include <dlpack/dlpack.h>

#include <string_view>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/devices/gpu/stream.h"
#include "runtime/vm/executor.h"

/// Between DLPack's tensors and Hone's, sharing the elements.
namespace hone {

DLDataType to_dlpack(DType dtype);

/// A `DLTensor`, and the shape, strides and elements that it points to.
class DescribedTensor {
 public:
  explicit DescribedTensor(Tensor tensor);
  DescribedTensor(const DescribedTensor&) = delete;
  DescribedTensor& operator=(const DescribedTensor&) = delete;

  const DLTensor& view() const { return view_; }

 private:
  Tensor tensor_;
  std::vector<int64_t> strides_;
  DLTensor view_;
};

/// Its deleter lets go of the elements.
DLManagedTensor* to_dlpack(Tensor tensor);
DLManagedTensor* to_dlpack(const gpu::StreamArray& array);

/// The memory of a tensor that `to_dlpack` made from an array. Throws `InputError` for any other.
gpu::StreamMemory& stream_memory_of(const DLManagedTensor& tensor);

DLDevice dlpack_device_of(const Module& module);

/// Keeps nothing alive. Throws `InputError`, calling it the `role` `name`, for a tensor that
/// kernels cannot use where it is.
Tensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name);
/// The same for a call on a stream, where it may also be on the module's GPU.
AnyTensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name,
                      const Module& module);

}  // namespace hone
