#include "runtime/base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace hone {
namespace {

struct Description {
  std::string_view name;
  int64_t bytes;
};

constexpr std::array<Description, 13> descriptions{{{"bool", 1},
                                                    {"i8", 1},
                                                    {"i16", 2},
                                                    {"i32", 4},
                                                    {"i64", 8},
                                                    {"u8", 1},
                                                    {"u16", 2},
                                                    {"u32", 4},
                                                    {"u64", 8},
                                                    {"f16", 2},
                                                    {"bf16", 2},
                                                    {"f32", 4},
                                                    {"f64", 8}}};

struct HalfFormat {
  explicit HalfFormat(DType type)
      : fraction_bits(type == DType::f16 ? 10 : 7),
        bias(type == DType::f16 ? 15 : 127),
        infinity((2 * bias + 1) << fraction_bits) {}

  int fraction_bits;
  int bias;
  int infinity;
};

constexpr int half_sign = 0x8000;

}  // namespace

int64_t byte_size(DType type) { return descriptions.at(static_cast<size_t>(type)).bytes; }

std::string_view to_string(DType type) { return descriptions.at(static_cast<size_t>(type)).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < descriptions.size(); ++i) {
    if (descriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

uint16_t encode_half(DType type, double value) {
  const HalfFormat format(type);
  const int sign = std::signbit(value) ? half_sign : 0;
  if (std::isnan(value)) return sign | format.infinity | 1 << (format.fraction_bits - 1);
  if (std::isinf(value)) return sign | format.infinity;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto significand = static_cast<int>(
      std::nearbyint(std::ldexp(std::fabs(value), format.fraction_bits - exponent)));
  // The significand's leading one, and any carry from rounding, add to the exponent field.
  const int bits = ((exponent + format.bias - 1) << format.fraction_bits) + significand;
  return sign | std::min(bits, format.infinity);
}

double decode_half(DType type, uint16_t bits) {
  const HalfFormat format(type);
  const double sign = (bits & half_sign) != 0 ? -1 : 1;
  const int magnitude = bits & ~half_sign;
  if (magnitude > format.infinity) return std::numeric_limits<double>::quiet_NaN();
  if (magnitude == format.infinity) return sign * std::numeric_limits<double>::infinity();
  const int field = std::max(magnitude >> format.fraction_bits, 1);
  const int significand = magnitude - ((field - 1) << format.fraction_bits);
  return sign * std::ldexp(significand, field - format.bias - format.fraction_bits);
}

double round_to(DType type, double value) {
  if (type == DType::f64) return value;
  if (type == DType::f32) return static_cast<float>(value);
  return decode_half(type, encode_half(type, value));
}

int64_t wrap_to(DType type, int64_t value) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  const int64_t spare_bits = 64 - 8 * byte_size(type);
  const uint64_t high = static_cast<uint64_t>(value) << spare_bits;
  return is_signed(type) ? static_cast<int64_t>(high) >> spare_bits
                         : static_cast<int64_t>(high >> spare_bits);
}

}  // namespace hone
