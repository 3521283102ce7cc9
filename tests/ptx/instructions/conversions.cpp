// cvt.
#include <algorithm>
#include <cmath>

#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

/// Decodes the operands of a conversion of one value.
template <typename Convert>
Action converting(Decoder& decoder, Type to, Type from, Convert convert) {
  const Row result = decoder.result(to, Decoder::or_wider);
  return lanewise(result, {decoder.source(from, Decoder::or_wider)},
                  [=](uint64_t a, uint64_t, uint64_t) { return convert(a); });
}

std::optional<Rounding> take_integer_rounding(Decoder& decoder) {
  const std::optional<int> mode = decoder.take_any({"rni", "rzi", "rmi", "rpi"});
  return mode ? std::optional(static_cast<Rounding>(*mode)) : std::nullopt;
}

double whole(double value, Rounding rounding) {
  if (rounding == Rounding::nearest_even) return std::nearbyint(value);
  if (rounding == Rounding::toward_zero) return std::trunc(value);
  return rounding == Rounding::down ? std::floor(value) : std::ceil(value);
}

/// `.ftz` bears only on f32.
double read(uint64_t bits, Type type, bool flushes) {
  return value_of(flushes && type == f32 ? flushed(bits, single) : bits, type.format);
}

uint64_t clamped(__int128 value, Extension range) {
  const __int128 least = -__int128{range.sign};
  return static_cast<uint64_t>(std::clamp(value, least, least + range.mask));
}

Action integer_to_integer(Decoder& decoder, Type to, Type from) {
  const Extension extend(from);
  const Extension narrow(to);
  if (!decoder.take("sat"))
    return converting(decoder, to, from, [=](uint64_t a) { return narrow(extend(a)); });
  return converting(decoder, to, from, [=](uint64_t a) {
    return clamped(__int128{extend.rank(a)} - extend.sign, narrow);
  });
}

Action integer_to_float(Decoder& decoder, Type to, Type from) {
  const std::optional<Rounding> rounding = decoder.take_rounding();
  if (!rounding) throw Fault("it needs a rounding mode");
  return converting(decoder, to, from, [=, extend = Extension(from)](uint64_t a) {
    const bool is_negative = (a & extend.sign) != 0;
    return rounded(is_negative, is_negative ? -extend(a) : extend(a), 0, to.format, *rounding);
  });
}

/// It always saturates.
Action float_to_integer(Decoder& decoder, Type to, Type from) {
  const std::optional<Rounding> rounding = take_integer_rounding(decoder);
  if (!rounding) throw Fault("it needs an integer rounding mode");
  const bool flushes = decoder.take("ftz");
  decoder.take("sat");
  const Extension range(to);
  const uint64_t for_nan =
      from.bits == 64 || to.bits == 64 ? range(uint64_t{1} << (to.bits - 1)) : 0;
  return converting(decoder, to, from, [=](uint64_t a) {
    const double value = whole(read(a, from, flushes), *rounding);
    if (std::isnan(value)) return for_nan;
    return clamped(static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65)), range);
  });
}

Action float_to_float(Decoder& decoder, Type to, Type from) {
  const std::optional<Rounding> to_whole =
      to == from ? take_integer_rounding(decoder) : std::nullopt;
  std::optional<Rounding> rounding = decoder.take_rounding();
  const bool is_tf32 = to.format == tensor_float;
  if (is_tf32 && rounding) decoder.needs(90, 78);
  if (is_tf32 && decoder.take("rna")) rounding = Rounding::nearest_away;
  if (!rounding && (to.bits < from.bits || is_tf32)) throw Fault("it needs a rounding mode");
  const bool flushes = decoder.take("ftz");
  const bool saturates = decoder.take("sat");
  const bool rectifies = decoder.take("relu");
  if (rectifies || is_tf32 || to.count == 2) decoder.needs(80, 70);

  const auto convert = [=](uint64_t a) {
    double value = read(a, from, flushes);
    if (to_whole) value = whole(value, *to_whole);
    if (saturates) value = saturated(value);
    if (rectifies && value < 0) value = 0;
    const uint64_t bits = rounded(value, to.format, rounding.value_or(Rounding::nearest_even));
    return (flushes && to == f32 ? flushed(bits, single) : bits) << (to.bits - to.format.bits());
  };
  if (to.count == 1) return converting(decoder, to, from, convert);
  const Row result = decoder.result(to);
  return lanewise(
      result, {decoder.source(from), decoder.source(from)},
      [=](uint64_t high, uint64_t low, uint64_t) { return convert(high) << 16 | convert(low); });
}

Action convert(Decoder& decoder) {
  const Type to = decoder.take_type({"u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64", "f16",
                                     "bf16", "f32", "f64", "tf32", "f16x2", "bf16x2"});
  const Type from = to.count == 2 || to.format == tensor_float
                        ? decoder.take_type({"f32"})
                        : decoder.take_type({"u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64",
                                             "f16", "bf16", "f32", "f64"});
  if (to.format == bfloat || from.format == bfloat) {
    decoder.needs(80, to == f32 ? 71 : 70);
    if (to != f32 && from != f32) decoder.needs(90, 78);
  }
  if (from.is_integer())
    return (to.is_integer() ? integer_to_integer : integer_to_float)(decoder, to, from);
  return (to.is_integer() ? float_to_integer : float_to_float)(decoder, to, from);
}

constexpr Opcode opcodes[]{{"cvt", convert}};

}  // namespace

Opcodes conversion_opcodes() { return opcodes; }

}  // namespace ptx
