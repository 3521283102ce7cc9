#include "compiler/graph/hex.h"

#include <charconv>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {

std::string to_hex(const Tensor& tensor) {
  constexpr std::string_view alphabet = "0123456789abcdef";
  std::string digits;
  digits.reserve(2 * tensor.bytes().size());
  for (const uint8_t byte : tensor.elements<const uint8_t>()) {
    digits += alphabet[byte / 16];
    digits += alphabet[byte % 16];
  }
  return digits;
}

Tensor tensor_from_hex(const TensorType& type, std::string_view digits) {
  const auto shape = static_shape(type.shape);
  if (!shape) throw InputError("a constant cannot have the symbolic type {}", to_text(type));
  auto wanted = static_cast<double>(2 * byte_size(type.dtype));
  for (const int64_t extent : *shape) wanted *= static_cast<double>(extent);
  if (wanted != static_cast<double>(digits.size())) {
    throw InputError("{} takes {} hexadecimal digits, not {}", to_text(type), wanted,
                     digits.size());
  }
  Tensor tensor(type.dtype, *shape);
  const char* next = digits.data();
  for (uint8_t& byte : tensor.elements<uint8_t>()) {
    if (std::from_chars(next, next + 2, byte, 16).ptr != next + 2 ||
        (type.dtype == DType::boolean && byte > 1)) {
      throw InputError("'{}' is no byte of {}", std::string_view(next, 2), to_text(type));
    }
    next += 2;
  }
  return tensor;
}

}  // namespace hone
