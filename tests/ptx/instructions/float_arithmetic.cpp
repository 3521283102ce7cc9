// Floating-point arithmetic. An `.approx` instruction gives the nearest result.
#include <cmath>

#include "tests/ptx/instructions/comparison.h"
#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

/// Gives a value that rounds as the exact result does, in any format narrower than f64.
using Exact = double (*)(double, double, double, Rounding);

/// An instruction's type, and the modifiers that shape its operands and result.
struct Style {
  Type type;
  Rounding rounding = Rounding::nearest_even;
  bool flushes = false;
  bool saturates = false;
  bool rectifies = false;

  double read(uint64_t bits) const {
    return value_of(flushes ? flushed(bits, type.format) : bits, type.format);
  }
  uint64_t write(double value) const {
    if (saturates) value = saturated(value);
    if (rectifies && value < 0) value = 0;
    const uint64_t bits = rounded(value, type.format, rounding);
    return flushes ? flushed(bits, type.format) : bits;
  }
  bool is_plain() const {
    return rounding == Rounding::nearest_even && !flushes && !saturates && !rectifies;
  }
};

Style take_style(Decoder& decoder,
                 Decoder::Names types = {"f32", "f64", "f16", "f16x2", "bf16", "bf16x2"}) {
  const Style style{.type = decoder.take_type(types), .flushes = decoder.take("ftz")};
  if (style.type.format == half) decoder.needs(53, 42);
  if (style.type.format == bfloat) decoder.needs(80, 70);
  return style;
}

void take_rounding(Decoder& decoder, Style& style, bool is_required) {
  const std::optional<Rounding> rounding = decoder.take_rounding();
  if (!rounding && is_required) throw Fault("it needs a rounding mode");
  style.rounding = rounding.value_or(Rounding::nearest_even);
  if (style.rounding != Rounding::nearest_even && style.type != f32)
    throw Fault("the interpreter rounds arithmetic on this type only to nearest");
}

struct Rows {
  Rows(Decoder& decoder, Type type, int sources) : to(decoder.result(type)) {
    for (int i = 0; i < sources; ++i) from[i] = decoder.source(type);
  }

  Row to;
  std::array<Row, 3> from{};
};

Action in_any_style(const Rows& rows, const Style& style, Exact exact) {
  return lanewise(rows.to, rows.from, [=](uint64_t a, uint64_t b, uint64_t c) {
    uint64_t result = 0;
    for (int shift = 0; shift < style.type.width(); shift += style.type.bits) {
      const double value = exact(style.read(a >> shift), style.read(b >> shift),
                                 style.read(c >> shift), style.rounding);
      result |= style.write(value) << shift;
    }
    return result;
  });
}

/// `native` takes floats or doubles, and serves the usual style at the host's speed.
template <typename Native>
Action arithmetic(Decoder& decoder, const Style& style, int sources, Native native, Exact exact) {
  const Rows rows(decoder, style.type, sources);
  if (style.type.bits == 64) {
    if (!style.is_plain()) throw Fault("f64 takes no such modifier");
    return lanewise(rows.to, rows.from, [=](uint64_t a, uint64_t b, uint64_t c) {
      return std::bit_cast<uint64_t>(
          native(std::bit_cast<double>(a), std::bit_cast<double>(b), std::bit_cast<double>(c)));
    });
  }
  if (style.type != f32 || !style.is_plain()) return in_any_style(rows, style, exact);
  return lanewise(rows.to, rows.from, [=](uint32_t a, uint32_t b, uint32_t c) {
    const float result =
        native(std::bit_cast<float>(a), std::bit_cast<float>(b), std::bit_cast<float>(c));
    return std::isnan(result) ? 0x7fffffff : std::bit_cast<uint32_t>(result);
  });
}

/// For an operation whose result in f64 rounds rightly to the narrower formats.
template <typename Native>
Action arithmetic(Decoder& decoder, const Style& style, int sources, Native native) {
  return arithmetic(decoder, style, sources, native,
                    [](double a, double b, double c, Rounding) { return Native()(a, b, c); });
}

/// Of add, sub and mul.
Style take_basic_style(Decoder& decoder) {
  Style style = take_style(decoder);
  if (style.type.format == bfloat) decoder.needs(90, 78);
  take_rounding(decoder, style, false);
  style.saturates = decoder.take("sat");
  return style;
}

Action add(Decoder& decoder) {
  return arithmetic(
      decoder, take_basic_style(decoder), 2, [](auto a, auto b, auto) { return a + b; },
      [](double a, double b, double, Rounding rounding) { return sum_to_odd(a, b, rounding); });
}

Action subtract(Decoder& decoder) {
  return arithmetic(
      decoder, take_basic_style(decoder), 2, [](auto a, auto b, auto) { return a - b; },
      [](double a, double b, double, Rounding rounding) { return sum_to_odd(a, -b, rounding); });
}

Action multiply(Decoder& decoder) {
  return arithmetic(decoder, take_basic_style(decoder), 2,
                    [](auto a, auto b, auto) { return a * b; });
}

Action multiply_add(Decoder& decoder) {
  Style style = take_style(decoder);
  take_rounding(decoder, style, true);
  style.saturates = decoder.take("sat");
  style.rectifies = style.type.bits == 16 && decoder.take("relu");
  if (style.rectifies) decoder.needs(80, 70);
  return arithmetic(
      decoder, style, 3, [](auto a, auto b, auto c) { return std::fma(a, b, c); },
      [](double a, double b, double c, Rounding mode) { return sum_to_odd(a * b, c, mode); });
}

/// Of div, rcp and sqrt.
Style take_quotient_style(Decoder& decoder) {
  Style style = take_style(decoder, {"f32", "f64"});
  if (!decoder.take_any({"approx", "full"})) take_rounding(decoder, style, true);
  return style;
}

Action divide(Decoder& decoder) {
  return arithmetic(decoder, take_quotient_style(decoder), 2,
                    [](auto a, auto b, auto) { return a / b; });
}

/// Reads one operand, through f64.
template <double (*function)(double)>
Action unary(Decoder& decoder, const Style& style) {
  return in_any_style({decoder, style.type, 1}, style,
                      [](double a, double, double, Rounding) { return function(a); });
}

template <double (*function)(double)>
Action rounded_function(Decoder& decoder) {
  return unary<function>(decoder, take_quotient_style(decoder));
}

template <double (*function)(double)>
Action approximate(Decoder& decoder) {
  const bool is_tanh = decoder.opcode() == "tanh";
  const Style style = is_tanh || decoder.opcode() == "ex2"
                          ? take_style(decoder, {"f32", "f16", "f16x2", "bf16", "bf16x2"})
                      : decoder.opcode() == "rsqrt" ? take_style(decoder, {"f32", "f64"})
                                                    : take_style(decoder, {"f32"});
  if (is_tanh || style.type.format == half) decoder.needs(75, 70);
  if (style.type.format == bfloat) decoder.needs(90, 78);
  return unary<function>(decoder, style);
}

double reciprocal(double x) { return 1 / x; }
double root(double x) { return std::sqrt(x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }
double power_of_two(double x) { return std::exp2(x); }
double logarithm(double x) { return std::log2(x); }
double sine(double x) { return std::sin(x); }
double cosine(double x) { return std::cos(x); }
double hyperbolic_tangent(double x) { return std::tanh(x); }

/// -0 is less than 0.
template <bool is_max, bool keeps_nan>
struct Extreme {
  template <typename T>
  T operator()(T a, T b, T) const {
    if (std::isnan(a)) return keeps_nan ? a : b;
    if (std::isnan(b)) return keeps_nan ? b : a;
    return (a == b ? !std::signbit(a) : a > b) == is_max ? a : b;
  }
};

template <bool is_max>
Action extreme(Decoder& decoder) {
  const Style style = take_style(decoder);
  const bool keeps_nan = style.type.bits != 64 && decoder.take("NaN");
  if (keeps_nan || style.type.bits == 16) decoder.needs(80, 70);
  return keeps_nan ? arithmetic(decoder, style, 2, Extreme<is_max, true>())
                   : arithmetic(decoder, style, 2, Extreme<is_max, false>());
}

Action negate(Decoder& decoder) {
  return arithmetic(decoder, take_style(decoder), 1, [](auto a, auto, auto) { return -a; });
}

Action magnitude(Decoder& decoder) {
  return arithmetic(decoder, take_style(decoder), 1,
                    [](auto a, auto, auto) { return std::abs(a); });
}

/// The first operand gives the sign.
Action copy_sign(Decoder& decoder) {
  const Type type = decoder.take_type({"f32", "f64"});
  const Rows rows(decoder, type, 2);
  return lanewise(rows.to, rows.from,
                  [sign = type.format.sign_bit()](uint64_t a, uint64_t b, uint64_t) {
                    return (a & sign) | (b & ~sign);
                  });
}

Action compare(Decoder& decoder) {
  // In this order, a name's position from 1 is its set of relations.
  const unsigned holds = 1 + decoder.take_one({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                               "ltu", "equ", "leu", "gtu", "neu", "geu"});
  const Style style = take_style(decoder);
  if (style.type.format == bfloat) decoder.needs(90, 78);
  return set_predicates(decoder, style.type, [=](uint64_t a, uint64_t b) {
    uint64_t result = 0;
    for (int i = 0; i < style.type.count; ++i) {
      const double x = style.read(a >> 16 * i);
      const double y = style.read(b >> 16 * i);
      const Relation relation = x < y ? less : x == y ? equal : x > y ? greater : unordered;
      if ((holds & relation) != 0) result |= 1U << i;
    }
    return result;
  });
}

Action classify(Decoder& decoder) {
  const int test =
      decoder.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = decoder.take_type({"f32", "f64"});
  const Row to = decoder.result(pred);
  return lanewise(to, {decoder.source(type)}, [=](uint64_t a, uint64_t, uint64_t) {
    const double x = value_of(a, type.format);
    const bool is_subnormal = value_of(flushed(a, type.format), type.format) == 0 && x != 0;
    return std::array{std::isfinite(x),
                      std::isinf(x),
                      !std::isnan(x),
                      std::isnan(x),
                      std::isfinite(x) && !is_subnormal,
                      is_subnormal}[test];
  });
}

constexpr Opcode opcodes[]{
    {"add", add},
    {"sub", subtract},
    {"mul", multiply},
    {"fma", multiply_add},
    {"mad", multiply_add},
    {"div", divide},
    {"rcp", rounded_function<reciprocal>},
    {"sqrt", rounded_function<root>},
    {"rsqrt.approx", approximate<reciprocal_root>},
    {"ex2.approx", approximate<power_of_two>},
    {"lg2.approx", approximate<logarithm>},
    {"sin.approx", approximate<sine>},
    {"cos.approx", approximate<cosine>},
    {"tanh.approx", approximate<hyperbolic_tangent>},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"neg", negate},
    {"abs", magnitude},
    {"copysign", copy_sign},
    {"setp", compare},
    {"testp", classify},
};

}  // namespace

Opcodes float_opcodes() { return opcodes; }

}  // namespace ptx
