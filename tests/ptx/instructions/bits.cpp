// Moves, logic, shifts and bit fields.
#include <algorithm>

#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

/// Decodes a result and sources of these types.
template <typename Compute>
Action compute_with(Decoder& decoder, Type result, std::initializer_list<Type> sources,
                    Compute compute) {
  const Row to = decoder.result(result);
  std::array<Row, 3> from{};
  for (size_t i = 0; i < sources.size(); ++i) from[i] = decoder.source(sources.begin()[i]);
  return lanewise(to, from, compute);
}

Type take_scalar(Decoder& decoder) {
  return decoder.take_type(
      {"pred", "b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64", "f32", "f64"});
}

Action pack(Decoder& decoder, Type type) {
  const Row to = decoder.result(type);
  const int count = static_cast<int>(decoder.peek().parts.size());
  const int bits = type.bits / count;
  return [=, from = decoder.sources(count, {Type::untyped, bits})](Warp& warp, Mask active) {
    assign(warp[to], active, [&](int lane) {
      uint64_t packed = 0;
      for (int i = 0; i < count; ++i) packed |= (warp[from[i]][lane] & low_bits(bits)) << i * bits;
      return packed;
    });
  };
}

Action unpack(Decoder& decoder, Type type) {
  const int count = static_cast<int>(decoder.peek().parts.size());
  const int bits = type.bits / count;
  const std::vector<Row> to = decoder.results(count, {Type::untyped, bits});
  return [=, from = decoder.source(type)](Warp& warp, Mask active) {
    for (int i = 0; i < count; ++i)
      assign(warp[to[i]], active, [&](int lane) { return warp[from][lane] >> i * bits; });
  };
}

Action move(Decoder& decoder) {
  const Type type = take_scalar(decoder);
  if (decoder.peek().kind == Operand::vector) return unpack(decoder, type);
  if (decoder.peek(1).kind == Operand::vector) return pack(decoder, type);
  if (decoder.peek().kind == Operand::reg && decoder.peek(1).kind == Operand::reg)
    decoder.instruction.role = Instruction::Role::move;
  return compute_with(decoder, type, {type}, [](uint64_t a, uint64_t, uint64_t) { return a; });
}

Action select(Decoder& decoder) {
  const Type type = take_scalar(decoder);
  return compute_with(decoder, type, {type, type, pred},
                      [](uint64_t a, uint64_t b, uint64_t c) { return b ^ ((a ^ b) & -(c & 1)); });
}

template <typename Operator>
Action logic(Decoder& decoder) {
  const Type type = decoder.take_type({"pred", "b16", "b32", "b64"});
  return compute_with(decoder, type, {type, type},
                      [](uint64_t a, uint64_t b, uint64_t) { return Operator()(a, b); });
}

Action invert(Decoder& decoder) {
  const Type type = decoder.take_type({"pred", "b16", "b32", "b64"});
  return compute_with(decoder, type, {type}, [](uint64_t a, uint64_t, uint64_t) { return ~a; });
}

Action shift_left(Decoder& decoder) {
  const Type type = decoder.take_type({"b16", "b32", "b64"});
  return compute_with(decoder, type, {type, b32}, [](uint64_t a, uint32_t count, uint64_t) {
    return count < 64 ? a << count : 0;
  });
}

Action shift_right(Decoder& decoder) {
  const Type type =
      decoder.take_type({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"});
  return compute_with(decoder, type, {type, b32},
                      [extend = Extension(type)](uint64_t a, uint32_t count, uint64_t) {
                        const uint64_t fill = (a & extend.sign) != 0 ? ~uint64_t{0} : 0;
                        return count < 64 ? ((extend(a) ^ fill) >> count) ^ fill : fill;
                      });
}

/// How `.clamp` or `.wrap` reads a count of bits.
auto take_count_mode(Decoder& decoder) {
  return [clamps = decoder.take_one({"wrap", "clamp"}) == 1](uint32_t count) {
    return clamps ? std::min(count, 32U) : count % 32;
  };
}

Action funnel_shift(Decoder& decoder) {
  const bool is_left = decoder.take_one({"r", "l"}) == 1;
  const auto limited = take_count_mode(decoder);
  return compute_with(decoder, decoder.take_type({"b32"}), {b32, b32, b32},
                      [=](uint32_t low, uint64_t high, uint32_t count) {
                        return (high << 32 | low) >>
                               (is_left ? 32 - limited(count) : limited(count));
                      });
}

Action extend_field(Decoder& decoder) {
  decoder.needs(70, 76);
  const auto limited = take_count_mode(decoder);
  const Type type = decoder.take_type({"u32", "s32"});
  return compute_with(decoder, type, {type, b32}, [=](uint64_t a, uint32_t count, uint64_t) {
    const int bits = static_cast<int>(limited(count));
    return bits == 0 ? 0 : Extension({type.kind, bits})(a);
  });
}

Action extract_field(Decoder& decoder) {
  const Type type = decoder.take_type({"u32", "u64", "s32", "s64"});
  return compute_with(
      decoder, type, {type, b32, b32}, [=](uint64_t a, uint8_t start, uint8_t length) -> uint64_t {
        if (length == 0) return 0;
        if (start >= type.bits) return type.is_signed() ? -(a >> (type.bits - 1) & 1) : 0;
        return Extension({type.kind, std::min<int>(length, type.bits - start)})(a >> start);
      });
}

Action insert_field(Decoder& decoder) {
  const Type type = decoder.take_type({"b32", "b64"});
  const Row to = decoder.result(type);
  const std::array from{decoder.source(type), decoder.source(type), decoder.source(b32),
                        decoder.source(b32)};
  return [=](Warp& warp, Mask active) {
    assign(warp[to], active, [&](int lane) {
      const uint64_t base = warp[from[1]][lane];
      const uint64_t start = warp[from[2]][lane] & 0xff;
      if (start >= 64) return base;
      const uint64_t field = low_bits(warp[from[3]][lane] & 0xff) << start;
      return (base & ~field) | (warp[from[0]][lane] << start & field);
    });
  };
}

/// Each nibble of the selector names a byte. Its top bit asks for that byte's sign instead.
Action permute(Decoder& decoder) {
  return compute_with(decoder, decoder.take_type({"b32"}), {b32, b32, b32},
                      [](uint32_t low, uint64_t high, uint64_t selector) {
                        uint64_t result = 0;
                        for (int i = 0; i < 4; ++i, selector >>= 4) {
                          uint64_t byte = (high << 32 | low) >> 8 * (selector & 7) & 0xff;
                          if ((selector & 8) != 0) byte = byte >= 0x80 ? 0xff : 0;
                          result |= byte << 8 * i;
                        }
                        return result;
                      });
}

/// popc and clz.
Action count_bits(Decoder& decoder) {
  const bool counts_ones = decoder.opcode() == "popc";
  const Type type = decoder.take_type({"b32", "b64"});
  return compute_with(decoder, b32, {type}, [=](uint64_t a, uint64_t, uint64_t) -> uint64_t {
    a &= low_bits(type.bits);
    return counts_ones ? std::popcount(a) : std::countl_zero(a) - (64 - type.bits);
  });
}

Action dot_bytes(Decoder& decoder) {
  const Type first = decoder.take_type({"u32", "s32"});
  const Type second = decoder.take_type({"u32", "s32"});
  return compute_with(decoder, b32, {b32, b32, b32}, [=](uint64_t a, uint64_t b, uint64_t sum) {
    const auto byte = [](const Type& type, uint64_t word) -> int64_t {
      return type.is_signed() ? static_cast<int8_t>(word) : static_cast<uint8_t>(word);
    };
    for (const int shift : {0, 8, 16, 24})
      sum += byte(first, a >> shift) * byte(second, b >> shift);
    return sum;
  });
}

Action reverse_bits(Decoder& decoder) {
  const Type type = decoder.take_type({"b32", "b64"});
  return compute_with(decoder, type, {type}, [=](uint64_t a, uint64_t, uint64_t) {
    uint64_t reversed = 0;
    for (int i = 0; i < type.bits; ++i) reversed = reversed << 1 | (a >> i & 1);
    return reversed;
  });
}

constexpr Opcode opcodes[]{
    {"mov", move},
    {"selp", select},
    {"and", logic<std::bit_and<>>},
    {"or", logic<std::bit_or<>>},
    {"xor", logic<std::bit_xor<>>},
    {"not", invert},
    {"shl", shift_left},
    {"shr", shift_right},
    {"shf", funnel_shift},
    {"szext", extend_field},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"prmt", permute},
    {"popc", count_bits},
    {"clz", count_bits},
    {"dp4a", dot_bytes},
    {"brev", reverse_bits},
};

}  // namespace

Opcodes bit_opcodes() { return opcodes; }

}  // namespace ptx
