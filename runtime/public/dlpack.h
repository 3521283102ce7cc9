#pragma once

#include <dlpack/dlpack.h>

#include <string_view>
#include <vector>

#include "runtime/base/tensor.h"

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

/// Keeps nothing alive. Throws `InputError`, calling it the `role` `name`, for a tensor that
/// kernels cannot use where it is.
Tensor view_dlpack(const DLTensor& tensor, std::string_view role, std::string_view name);

}  // namespace hone
