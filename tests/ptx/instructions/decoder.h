#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/ptx/instructions/floats.h"
#include "tests/ptx/machine/block.h"
#include "tests/ptx/machine/fault.h"

namespace ptx {

struct Type {
  enum Kind { untyped, unsigned_integer, signed_integer, floating, predicate };

  Kind kind;
  int bits;         ///< Of one element.
  Format format{};  ///< Of a float.
  int count = 1;    ///< f16x2 has two elements.

  int width() const { return bits * count; }
  bool is_signed() const { return kind == signed_integer; }
  bool is_integer() const { return kind == unsigned_integer || kind == signed_integer; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type pred{Type::predicate, 1};
inline constexpr Type b32{Type::untyped, 32};
inline constexpr Type b64{Type::untyped, 64};
inline constexpr Type s32{Type::signed_integer, 32};
inline constexpr Type f32{Type::floating, 32, single};

/// `name` has no dot.
std::optional<Type> type_named(std::string_view name);

/// Reads an element from the low bits of a register.
struct Extension {
  explicit Extension(Type type)
      : mask(low_bits(type.bits)), sign(type.is_signed() ? uint64_t{1} << (type.bits - 1) : 0) {}

  /// Extends it to 64 bits.
  uint64_t operator()(uint64_t bits) const { return rank(bits) - sign; }
  /// Ranks compare, as unsigned numbers, as the integers do.
  uint64_t rank(uint64_t bits) const { return (bits & mask) ^ sign; }

  uint64_t mask;
  uint64_t sign;
};

/// An operand as written, with its names looked up.
struct Operand {
  enum Kind { reg, symbol, integer, real, labels, sink, vector, pair, address };

  Kind kind;
  Row row = 0;         ///< Of a register, or one that holds a symbol's address.
  int bits = 0;        ///< Of a register or a real.
  uint64_t value = 0;  ///< An integer, a real's bits, a label's number or an address's offset.
  bool is_negated = false;
  /// The items of `{a, b}` or `a|b`, or the base and coordinates of `[a, {b, c}]`.
  std::vector<Operand> parts;
};

struct Address {
  Row base;
  uint64_t mask;
  uint64_t offset;

  uint64_t of(Warp& warp, int lane) const { return (warp[base][lane] + offset) & mask; }
};

/// A predicate that may be written `!p`.
struct Condition {
  Row row;
  bool is_negated;

  bool of(Warp& warp, int lane) const { return ((warp[row][lane] & 1) != 0) != is_negated; }
};

/// Hands out one instruction's modifiers, and its operands in order. Whatever is asked for and
/// missing, or left over at the end, is a `Fault`.
class Decoder {
 public:
  using Names = std::initializer_list<std::string_view>;
  /// Whether a register may be wider than the type, as for ld, st and cvt.
  enum Fit { exact, or_wider };

  Decoder(const Isa& isa, Entry& owner, Instruction& decoded, std::vector<Operand> operands);

  std::string_view opcode() const { return opcode_; }
  bool take(std::string_view modifier);
  /// Returns a position in `names`.
  std::optional<int> take_any(Names names);
  int take_one(Names names);
  std::string_view take_starting(std::string_view prefix);
  /// Takes `.shared`, in either spelling.
  bool take_shared();
  /// Takes `.sync.aligned`, and makes the instruction wait for the whole warp.
  void take_aligned();
  std::optional<Rounding> take_rounding();
  Type take_type();
  /// Refuses any but these.
  Type take_type(Names names);
  bool has_float_type() const;

  /// Refuses a module whose `.target` or `.version` is older.
  void needs(int capability, int version) const;
  void needs_sm_90a() const;

  bool has_operand() const { return next_ < operands_.size(); }
  const Operand& peek(size_t ahead = 0) const;
  const Operand& operand();
  Row result(Type type, Fit fit = exact) { return result_in(operand(), type, fit); }
  Row source(Type type, Fit fit = exact) { return source_in(operand(), type, fit); }
  /// `d` or `d|p`.
  std::pair<Row, Row> result_and_predicate(Type type);
  /// `{a, b}`. One item needs no braces.
  std::vector<Row> results(size_t count, Type type, Fit fit = exact);
  std::vector<Row> sources(size_t count, Type type, Fit fit = exact);
  Condition condition();
  int64_t immediate();
  /// Also reads the coordinates of `[a, {b, c}]`, if asked for as many.
  Address address(std::vector<Row>* coordinates = nullptr);
  /// Reads a member mask, and makes the instruction wait for its lanes.
  Row members();
  Row constant(uint64_t value);

  void finish() const;

  Entry& entry;
  Instruction& instruction;

 private:
  Row result_in(const Operand& given, Type type, Fit fit);
  Row source_in(const Operand& given, Type type, Fit fit);
  std::span<const Operand> items(size_t count);

  const Isa& isa_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::vector<Operand> operands_;
  size_t next_ = 0;
};

/// Sets `to` to `compute(a, b, c)` in each lane. Operands that it ignores may be any row.
template <typename Compute>
Action lanewise(Row to, std::array<Row, 3> from, Compute compute) {
  return [=](Warp& warp, Mask active) {
    const Lanes &a = warp[from[0]], &b = warp[from[1]], &c = warp[from[2]];
    assign(warp[to], active,
           [&a, &b, &c, compute](int lane) { return compute(a[lane], b[lane], c[lane]); });
  };
}

}  // namespace ptx
