#include "compiler/ops/random.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/formulas.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

constexpr int64_t draws_per_element = 2;

Expr word(uint64_t value) { return integer_constant(DType::u64, static_cast<int64_t>(value)); }

Expr shifted(const Expr& bits, uint64_t places) {
  return binary(Op::shift_right, bits, word(places));
}

}  // namespace

Expr split_key(const Expr& key, const Expr& number) {
  const auto fold = [](const Expr& z, uint64_t places) {
    return binary(Op::bit_xor, z, shifted(z, places));
  };
  Expr z = cast(DType::u64, key) + (cast(DType::u64, number) + word(1)) * word(0x9e3779b97f4a7c15);
  z = fold(z, 30) * word(0xbf58476d1ce4e5b9);
  z = fold(z, 27) * word(0x94d049bb133111eb);
  return fold(z, 31);
}

Expr Draws::uniform() {
  HONE_CHECK(drawn_ < draws_per_element);
  // One bit less than the type holds, so that the middle of each step is exact.
  const int bits = dtype_ == DType::f64 ? 52 : 23;
  const Expr steps = shifted(split_key(key_, element_ * draws_per_element + drawn_++), 64 - bits);
  const Expr real = cast(dtype_, cast(dtype_ == DType::f64 ? DType::i64 : DType::i32, steps));
  return (real + 0.5) * std::ldexp(1.0, -bits);
}

/// By Box and Muller's transform.
Expr Draws::normal() {
  const Expr radius = sqrt(log(uniform()) * -2.0);
  return radius * unary(Op::cos, uniform() * (2 * std::numbers::pi));
}

}  // namespace hone::ops
