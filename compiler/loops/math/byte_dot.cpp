#include "compiler/loops/math/byte_dot.h"

#include <algorithm>

#include "compiler/loops/math/arithmetic.h"

namespace hone {
namespace {

/// Whether a mask has cleared the top bit of each byte, as it does in taking out narrower codes.
bool is_small(const Expr& word) {
  return word->op == Op::bit_and && (word[1].as_integer().value_or(-1) & 0x80808080) == 0;
}

}  // namespace

Expr add_dot4(LoopBuilder& builder, const Expr& dot, const Expr& a, const Expr& b,
              const Expr& sum) {
  const Arithmetic math(builder);
  const int lanes = std::max({a->lanes, b->lanes, sum->lanes});
  const auto word = [&](const Expr& value) {
    return math.spread(math.reinterpret(DType::u32, value), lanes);
  };
  const auto type_of = [](const Expr& value) {
    return is_signed(value->dtype) ? DType::i8 : DType::u8;
  };
  const auto& add_byte_dot = builder.instructions().add_byte_dot;
  const ByteDot call{
      math.spread(sum, lanes), {word(a), word(b)}, {type_of(a), type_of(b)}, is_small(dot[0])};
  if (const std::optional<Expr> added = add_byte_dot ? add_byte_dot(call, builder) : std::nullopt)
    return builder.bind(*added);

  const auto byte = [&](const Expr& value, int number) {
    const Expr top =
        math.apply(Op::shift_left, value, integer_constant(value->dtype, 24 - 8 * number));
    return math.reinterpret(DType::i32,
                            math.apply(Op::shift_right, top, integer_constant(value->dtype, 24)));
  };
  Expr total = sum;
  for (const int number : {0, 1, 2, 3})
    total = math.apply(Op::add, total, math.apply(Op::mul, byte(a, number), byte(b, number)));
  return total;
}

}  // namespace hone
