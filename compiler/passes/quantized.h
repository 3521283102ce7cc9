#pragma once

#include <optional>

#include "compiler/kernel/kernel.h"

/// The patterns by which quantisation shows in expressions, whichever operators wrote them.
namespace hone {

constexpr bool is_8_bit(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

/// The value (`codes` - `zero_point`) * `scale`.
struct Dequantization {
  Expr codes;                 ///< Of an 8-bit type.
  Expr zero_point;            ///< An `i32` within the range of that type.
  std::optional<Expr> scale;  ///< An `f32`. With none, the value is an integer.

  /// The same value from codes of either 8-bit type.
  Dequantization with_codes_of(DType dtype) const;
};

/// Recognises an `f32` or `i32` value. It may be padded with the identity of `combiner`, and then
/// its codes are padded with the zero point for a sum, and with the lowest code for a maximum.
std::optional<Dequantization> as_dequantization(const Expr& value, Combiner combiner);

/// Whether the kernel does nothing but dequantise a tensor, as a whole or along one axis.
bool dequantizes(const Kernel& kernel);

/// If `value` is the `nearest_code` of an `f32`, perhaps with integers added, that sum unrounded.
std::optional<Expr> without_rounding(const Expr& value);

/// Whether the stage is a sum of `i32(a[...]) * i32(b[...])` for 8-bit tensors `a` and `b`.
bool is_integer_contraction(const Stage& stage);

/// What to add to a code of the other 8-bit type to get the code of `dtype` that is as far from the
/// lowest.
constexpr int64_t shift_to(DType dtype) { return dtype == DType::u8 ? 128 : -128; }

inline bool is_float_arithmetic(const Expr& expr) {
  return expr->dtype == DType::f32 && expr->op >= Op::add && expr->op <= Op::div;
}

}  // namespace hone
