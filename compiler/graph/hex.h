#pragma once

#include <string>
#include <string_view>

#include "compiler/kernel/kernel.h"
#include "runtime/base/tensor.h"

/// A tensor's bytes as text, two hexadecimal digits each, which keeps every bit.
namespace hone {

std::string to_hex(const Tensor& tensor);

/// Throws `InputError` unless the type is static and the digits make a tensor of it.
Tensor tensor_from_hex(const TensorType& type, std::string_view digits);

}  // namespace hone
