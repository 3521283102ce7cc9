#include "runtime/base/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/file.h"

namespace hone {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's name without the byte order, such as "f4".
std::string type_code(DType dtype) {
  if (dtype == DType::boolean) return "b1";
  return fmt::format("{}{}", to_string(dtype).front(), byte_size(dtype));
}

DType parse_type_code(std::string_view code) {
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::bf16 && type_code(dtype) == code) return dtype;
  }
  throw InputError("its elements are of type '{}', not real numbers or booleans", code);
}

/// Removes and returns the first `count` bytes.
std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) throw InputError("it is truncated");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

/// The header is the text of a Python dictionary. This gives the value of `key`, up to the first of
/// `terminators` and less its opening quote or bracket.
std::string_view value_of(std::string_view header, std::string_view key,
                          std::string_view terminators) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": '\"(", colon);
  const size_t end = header.find_first_of(terminators, start);
  if (end == std::string_view::npos) {
    throw InputError("its header gives no '{}'", key);
  }
  return header.substr(start, end - start);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  for (size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.begin() + at, text.end(), shape.emplace_back());
    if (error != std::errc{}) throw InputError("its header has the shape ({})", text);
    at = end - text.begin();
  }
  return shape;
}

/// Fills `tensor` from elements whose first index varies fastest.
void copy_from_column_major(std::string_view source, const Tensor& tensor) {
  const std::vector<int64_t>& shape = tensor.shape();
  const int64_t width = byte_size(tensor.dtype());
  for (int64_t row_major = 0; row_major < tensor.element_count(); ++row_major) {
    int64_t column_major = 0;
    int64_t rest = row_major;
    for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
      column_major = column_major * *extent + rest % *extent;
      rest /= *extent;
    }
    std::memcpy(&tensor.bytes()[row_major * width], &source[column_major * width], width);
  }
}

Tensor widen_to_f32(const Tensor& tensor) {
  Tensor wide(DType::f32, tensor.shape());
  for (int64_t i = 0; i < tensor.element_count(); ++i) wide.set_float(i, tensor.get_float(i));
  return wide;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  if (bytes.empty()) throw InputError("it is empty");
  if (!magic.starts_with(bytes.substr(0, magic.size()))) throw InputError("it is no .npy file");
  const int version = static_cast<uint8_t>(take(bytes, magic.size() + 2)[magic.size()]);
  if (version > 3) throw InputError("it is in version {} of the .npy format", version);
  const std::string_view length = take(bytes, version == 1 ? 2 : 4);
  uint32_t header_size = 0;
  std::memcpy(&header_size, length.data(), length.size());
  const std::string_view header = take(bytes, header_size);

  std::string_view type = value_of(header, "descr", "'\"");
  const bool big_endian = take(type, 1) == ">";
  const DType dtype = parse_type_code(type);
  // A view first, so that a false shape allocates nothing.
  const Tensor claimed(dtype, parse_shape(value_of(header, "shape", ")")), nullptr);
  const std::string_view elements = take(bytes, claimed.element_count() * byte_size(dtype));

  Tensor tensor(dtype, claimed.shape());
  if (value_of(header, "fortran_order", ",}").starts_with("True")) {
    copy_from_column_major(elements, tensor);
  } else {
    std::copy(elements.begin(), elements.end(), tensor.elements<char>().begin());
  }
  const std::span<std::byte> raw = tensor.bytes();
  for (auto at = raw.begin(); big_endian && at != raw.end(); at += byte_size(dtype)) {
    std::reverse(at, at + byte_size(dtype));
  }
  if (dtype == DType::boolean) {
    for (uint8_t& truth : tensor.elements<uint8_t>()) truth = truth != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor read_npy(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  try {
    return parse_npy(bytes);
  } catch (const InputError& error) {
    throw InputError("cannot read an array from {}: {}", path.string(), error.what());
  }
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Tensor array = tensor.dtype() == DType::bf16 ? widen_to_f32(tensor) : tensor;
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type_code(array.dtype()), fmt::join(array.shape(), ", "),
                                   array.shape().size() == 1 ? "," : "");
  // The elements start at a multiple of 64, after a line break.
  const size_t prefix_size = magic.size() + 4;
  header.append(63 - (prefix_size + header.size()) % 64, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() & 0xff),
                                       static_cast<char>(header.size() >> 8)};
  const std::span<char> elements = array.elements<char>();
  write_file(path, {magic, version_and_length, header, {elements.data(), elements.size()}});
}

}  // namespace hone
