#pragma once

#include <dlpack/dlpack.h>

#include <string_view>
#include <vector>

#include "runtime/vm/executor.h"

/// A call's tensors, from the C API's arrays. All throw `InputError`, calling a tensor a `role`.
namespace hone {

/// Optional tensors may be left out.
void require_count(const void* array, size_t count, const std::vector<TensorSignature>& tensors,
                   std::string_view role);

/// Those that were left out get their defaults. The second takes tensors on the module's GPU too.
std::vector<Tensor> view_all(const DLTensor* given, size_t count,
                             const std::vector<TensorSignature>& tensors, std::string_view role);
std::vector<AnyTensor> view_all(const DLTensor* given, size_t count,
                                const std::vector<TensorSignature>& tensors, std::string_view role,
                                const Module& module);

/// No output may overlap another tensor. `T` is `Tensor` or `AnyTensor`.
template <typename T>
void require_apart(const std::vector<T>& inputs, const std::vector<T>& outputs,
                   const FunctionSignature& function);

}  // namespace hone
