#pragma once

#include <dlpack/dlpack.h>

#include <string_view>

#include "runtime/tensor.h"

/// Between DLPack's tensors and Hone's, sharing the elements.
namespace hone {

DLDataType to_dlpack(DType dtype);

/// Points into the tensor.
DLTensor describe_dlpack(const Tensor& tensor);

/// Its deleter lets go of the elements.
DLManagedTensor* to_dlpack(Tensor tensor);

/// Keeps nothing alive. Throws `InputError`, calling it the `role` `name`, for a tensor that
/// kernels cannot use where it is.
Tensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name);

}  // namespace hone
