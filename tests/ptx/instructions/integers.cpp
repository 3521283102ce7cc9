// Integer arithmetic. Values are extended to 64 bits, so one function serves every width.
#include <algorithm>

#include "tests/ptx/instructions/comparison.h"
#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

using Wide = __int128;

Type take_integer(Decoder& decoder) {
  return decoder.take_type({"u16", "u32", "u64", "s16", "s32", "s64"});
}

Type take_integer_or_pair(Decoder& decoder) {
  const Type type = decoder.take_type({"u16", "u32", "u64", "s16", "s32", "s64", "u16x2", "s16x2"});
  if (type.count == 2) decoder.needs(90, 80);
  return type;
}

Wide widened(uint64_t bits, Extension extend) {
  return Wide{extend.rank(bits)} - Wide{extend.sign};
}

template <typename Compute>
Action binary(Decoder& decoder, Type type, Compute compute) {
  const Row to = decoder.result(type);
  const std::array<Row, 3> from{decoder.source(type), decoder.source(type)};
  if (type.count == 1)
    return lanewise(to, from, [=](uint64_t a, uint64_t b, uint64_t) { return compute(a, b); });
  return [=](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      const uint64_t a = warp[from[0]][lane];
      const uint64_t b = warp[from[1]][lane];
      warp[to][lane] = (compute(a, b) & 0xffff) | compute(a >> 16, b >> 16) << 16;
    }
  };
}

Action add(Decoder& decoder) {
  return binary(decoder, take_integer_or_pair(decoder), std::plus<uint64_t>());
}

Action subtract(Decoder& decoder) {
  return binary(decoder, take_integer(decoder), std::minus<uint64_t>());
}

/// add.cc, addc, sub.cc and subc.
Action add_with_carry(Decoder& decoder) {
  const bool subtracts = decoder.opcode().starts_with("sub");
  const bool takes_carry = decoder.opcode().ends_with('c');
  const bool gives_carry = decoder.take("cc") || !takes_carry;
  const Type type = decoder.take_type({"u32", "u64", "s32", "s64"});
  const Row to = decoder.result(type);
  const Row a = decoder.source(type);
  const Row b = decoder.source(type);
  return [=](Warp& warp, Mask active) {
    const uint64_t mask = low_bits(type.bits);
    for (const int lane : LanesOf{active}) {
      const Wide left = warp[a][lane] & mask;
      const Wide right = Wide{warp[b][lane] & mask} + (takes_carry ? warp.carries >> lane & 1 : 0);
      const Wide exact = subtracts ? left - right : left + right;
      warp[to][lane] = static_cast<uint64_t>(exact);
      if (!gives_carry) continue;
      warp.carries = (warp.carries & ~only(lane)) | (exact >> type.bits != 0 ? only(lane) : 0);
    }
  };
}

/// mul and mad.
Action multiply(Decoder& decoder) {
  enum { low, high, wide };
  const int part = decoder.take_one({"lo", "hi", "wide"});
  const Type type = take_integer(decoder);
  const Type result{type.kind, part == wide ? 2 * type.bits : type.bits};
  const Row to = decoder.result(result);
  const std::array from{decoder.source(type), decoder.source(type),
                        decoder.opcode() == "mad" ? decoder.source(result) : decoder.constant(0)};
  const Extension extend(type);
  if (part != high) {
    return lanewise(to, from,
                    [=](uint64_t a, uint64_t b, uint64_t c) { return extend(a) * extend(b) + c; });
  }
  return lanewise(to, from, [=](uint64_t a, uint64_t b, uint64_t c) {
    const auto product = static_cast<unsigned __int128>(widened(a, extend)) * widened(b, extend);
    return static_cast<uint64_t>(product >> type.bits) + c;
  });
}

/// div and rem. Dividing by zero gives an unspecified value, and no trap.
Action divide(Decoder& decoder) {
  const bool is_remainder = decoder.opcode() == "rem";
  const Type type = take_integer(decoder);
  return binary(decoder, type, [=, extend = Extension(type)](uint64_t a, uint64_t b) {
    const Wide dividend = widened(a, extend);
    const Wide divisor = widened(b, extend);
    if (divisor == 0) return poison;
    return static_cast<uint64_t>(is_remainder ? dividend % divisor : dividend / divisor);
  });
}

/// min and max.
Action extreme(Decoder& decoder) {
  const bool is_max = decoder.opcode() == "max";
  const bool rectifies = decoder.take("relu");
  if (rectifies) decoder.needs(90, 80);
  const Type type = rectifies ? decoder.take_type({"s32", "s16x2"}) : take_integer_or_pair(decoder);
  return binary(decoder, type, [=, extend = Extension(type)](uint64_t a, uint64_t b) {
    const uint64_t chosen = (extend.rank(a) > extend.rank(b)) == is_max ? a : b;
    return rectifies && (chosen & extend.sign) != 0 ? 0 : chosen;
  });
}

/// neg and abs.
Action negate(Decoder& decoder) {
  const bool always = decoder.opcode() == "neg";
  const Type type = decoder.take_type({"s16", "s32", "s64"});
  const Row to = decoder.result(type);
  return lanewise(to, {decoder.source(type)},
                  [=, sign = Extension(type).sign](uint64_t a, uint64_t, uint64_t) {
                    return always || (a & sign) != 0 ? -a : a;
                  });
}

Action dot_of_bytes(Decoder& decoder) {
  decoder.needs(61, 50);
  const Extension left({decoder.take_type({"u32", "s32"}).kind, 8});
  const Extension right({decoder.take_type({"u32", "s32"}).kind, 8});
  const Row to = decoder.result(b32);
  return lanewise(to, {decoder.source(b32), decoder.source(b32), decoder.source(b32)},
                  [=](uint64_t a, uint64_t b, uint64_t sum) {
                    for (int shift = 0; shift < 32; shift += 8)
                      sum += left(a >> shift) * right(b >> shift);
                    return sum;
                  });
}

Action compare(Decoder& decoder) {
  constexpr std::array<unsigned, 10> relations{equal,   less | greater,  less, less | equal,
                                               greater, greater | equal, less, less | equal,
                                               greater, greater | equal};
  const int test = decoder.take_one({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  const Type type =
      test < 2 ? decoder.take_type({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"})
      : test < 6 ? take_integer(decoder)
                 : decoder.take_type({"u16", "u32", "u64"});
  return set_predicates(
      decoder, type, [holds = relations[test], extend = Extension(type)](uint64_t a, uint64_t b) {
        const int relation = (extend.rank(a) >= extend.rank(b)) + (extend.rank(a) > extend.rank(b));
        return uint64_t{holds >> relation & 1};
      });
}

constexpr Opcode opcodes[]{
    {"add", add},
    {"sub", subtract},
    {"add.cc", add_with_carry},
    {"addc", add_with_carry},
    {"sub.cc", add_with_carry},
    {"subc", add_with_carry},
    {"mul", multiply},
    {"mad", multiply},
    {"div", divide},
    {"rem", divide},
    {"min", extreme},
    {"max", extreme},
    {"neg", negate},
    {"abs", negate},
    {"dp4a", dot_of_bytes},
    {"setp", compare},
};

}  // namespace

Opcodes integer_opcodes() { return opcodes; }

}  // namespace ptx
