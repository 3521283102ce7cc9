#include "tests/ptx/instructions/floats.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/ptx/machine/lanes.h"

namespace ptx {
namespace {

int bias_of(Format format) { return (1 << (format.exponent_bits - 1)) - 1; }
uint64_t infinity_of(Format format) {
  return low_bits(format.exponent_bits) << format.fraction_bits;
}

}  // namespace

double value_of(uint64_t bits, Format format) {
  if (format == double_precision) return std::bit_cast<double>(bits);
  if (format.exponent_bits == single.exponent_bits)
    return std::bit_cast<float>(static_cast<uint32_t>(bits << (32 - format.bits())));
  const uint64_t fraction = bits & low_bits(format.fraction_bits);
  const uint64_t exponent = (bits & infinity_of(format)) >> format.fraction_bits;
  double magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent != low_bits(format.exponent_bits)) {
    const uint64_t leading = exponent == 0 ? 0 : uint64_t{1} << format.fraction_bits;
    const uint64_t unit = std::max<uint64_t>(exponent, 1) + bias_of(double_precision) -
                          bias_of(format) - format.fraction_bits;
    magnitude = static_cast<double>(leading | fraction) *
                std::bit_cast<double>(unit << double_precision.fraction_bits);
  }
  return (bits & format.sign_bit()) != 0 ? -magnitude : magnitude;
}

uint64_t rounded(double value, Format format, Rounding rounding) {
  if (std::isnan(value)) return format.sign_bit() - 1;
  if (std::isinf(value)) return infinity_of(format) | (value < 0 ? format.sign_bit() : 0);
  constexpr int digits = double_precision.fraction_bits + 1;
  int exponent = 0;
  const double fraction = std::frexp(std::abs(value), &exponent);
  return rounded(std::signbit(value), static_cast<uint64_t>(fraction * (uint64_t{1} << digits)),
                 exponent - digits, format, rounding);
}

uint64_t rounded(bool is_negative, uint64_t magnitude, int exponent, Format format,
                 Rounding rounding) {
  const uint64_t sign = is_negative ? format.sign_bit() : 0;
  if (magnitude == 0) return sign;
  const int zeros = std::countl_zero(magnitude);
  const int leading = exponent + 63 - zeros;
  const int least = 1 - bias_of(format);
  const int kept_exponent = std::max(leading, least);
  const int dropped = std::min(63 - format.fraction_bits + kept_exponent - leading, 100);

  using Wide = unsigned __int128;
  const Wide digits = magnitude << zeros;
  const auto kept = static_cast<uint64_t>(digits >> dropped);
  const Wide rest = digits - (Wide{kept} << dropped);
  const Wide tie = Wide{1} << (dropped - 1);
  const bool is_outward = rounding == (is_negative ? Rounding::down : Rounding::up);
  const bool is_nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
  const bool tie_goes_out = rounding == Rounding::nearest_away || kept % 2 == 1;
  const bool goes_out =
      is_nearest ? rest > tie || (rest == tie && tie_goes_out) : is_outward && rest != 0;

  // The leading digit, and any carry out of it, add to the exponent's field.
  const uint64_t bits = (static_cast<uint64_t>(kept_exponent - least) << format.fraction_bits) +
                        kept + (goes_out ? 1 : 0);
  return sign | std::min(bits, infinity_of(format) - (is_nearest || is_outward ? 0 : 1));
}

uint64_t flushed(uint64_t bits, Format format) {
  return (bits & infinity_of(format)) == 0 ? bits & format.sign_bit() : bits;
}

double sum_to_odd(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::down) return -(-a - b);
  if (!std::isfinite(sum)) return sum;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (error == 0 || std::bit_cast<uint64_t>(sum) % 2 == 1) return sum;
  return std::nextafter(sum, error * INFINITY);
}

}  // namespace ptx
