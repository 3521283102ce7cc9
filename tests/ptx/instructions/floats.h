#pragma once

#include <cstdint>

/// Binary floating-point formats, and exact rounding into them.
namespace ptx {

struct Format {
  int exponent_bits = 0;
  int fraction_bits = 0;

  int bits() const { return 1 + exponent_bits + fraction_bits; }
  uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
  bool operator==(const Format&) const = default;
};

inline constexpr Format half{5, 10};
inline constexpr Format bfloat{8, 7};
inline constexpr Format tensor_float{8, 10};
inline constexpr Format single{8, 23};
inline constexpr Format double_precision{11, 52};

enum class Rounding { nearest_even, toward_zero, down, up, nearest_away };

/// Ignores the bits above the format's.
double value_of(uint64_t bits, Format format);

/// Any NaN becomes the GPU's own, which has every bit but the sign.
uint64_t rounded(double value, Format format, Rounding rounding);
/// Rounds `magnitude` times two to the power of `exponent`.
uint64_t rounded(bool is_negative, uint64_t magnitude, int exponent, Format format,
                 Rounding rounding);

/// Turns a subnormal number into a zero of its sign.
uint64_t flushed(uint64_t bits, Format format);

/// Clamps to [0, 1], and turns NaN into 0.
inline double saturated(double value) { return value > 1 ? 1 : value > 0 ? value : 0; }

/// The sum rounded to odd, so that rounding it again to a narrower format rounds the exact sum.
double sum_to_odd(double a, double b, Rounding rounding);

}  // namespace ptx
