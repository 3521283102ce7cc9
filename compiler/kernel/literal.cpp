#include "compiler/kernel/literal.h"

#include <charconv>
#include <cmath>

#include "runtime/base/error.h"

namespace hone {
namespace {

template <typename Number, typename... Base>
std::errc read_whole(std::string_view text, Number& value, Base... base) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  return stop == end ? error : std::errc::invalid_argument;
}

void require_read(std::errc error, bool fits, std::string_view number, DType dtype) {
  if (error == std::errc::invalid_argument) {
    throw InputError("{} is not a number of type {}", number, to_string(dtype));
  }
  if (error != std::errc() || !fits) {
    throw InputError("{} does not fit in {}", number, to_string(dtype));
  }
}

Expr parse_float(std::string_view number, DType dtype) {
  double value = 0;
  const std::errc error = read_whole(number, value);
  require_read(error, std::isinf(round_to(dtype, value)) == std::isinf(value), number, dtype);
  return float_constant(dtype, value);
}

Expr parse_integer(std::string_view number, DType dtype) {
  const bool is_negative = number.starts_with('-');
  const std::string_view digits = number.substr(is_negative ? 1 : 0);
  uint64_t magnitude = 0;
  const std::errc error = digits.starts_with("0x") ? read_whole(digits.substr(2), magnitude, 16)
                                                   : read_whole(digits, magnitude, 10);
  const uint64_t limit = is_negative ? 0 - static_cast<uint64_t>(min_value(dtype)->integer)
                                     : static_cast<uint64_t>(max_value(dtype)->integer);
  require_read(error, magnitude <= limit, number, dtype);
  return integer_constant(dtype, static_cast<int64_t>(is_negative ? 0 - magnitude : magnitude));
}

}  // namespace

DType default_literal_type(std::string_view number) {
  const bool is_whole = number.find("0x") != std::string_view::npos ||
                        number.find_first_not_of("-0123456789") == std::string_view::npos;
  return is_whole ? DType::i64 : DType::f32;
}

Expr parse_literal(std::string_view number, DType dtype) {
  return is_float(dtype) ? parse_float(number, dtype) : parse_integer(number, dtype);
}

std::string literal_text(const Expr& constant) {
  const DType dtype = constant->dtype;
  if (dtype == DType::boolean) return constant->integer != 0 ? "true" : "false";
  if (dtype == DType::u64) return std::to_string(static_cast<uint64_t>(constant->integer));
  if (!is_float(dtype)) return std::to_string(constant->integer);
  std::string text = fmt::format("{}", constant->real);
  if (dtype != DType::f64) {
    // Shorter, but reading goes through `double`, and for a rare value rounding twice changes it.
    std::string shorter = fmt::format("{}", static_cast<float>(constant->real));
    if (parse_float(shorter, dtype) == constant) text = std::move(shorter);
  }
  return default_literal_type(text) == DType::i64 ? text + ".0" : text;
}

}  // namespace hone
