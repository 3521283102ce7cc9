#include "compiler/emit/spirv/glsl_values.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <map>
#include <optional>

#include "compiler/kernel/vector_expr.h"
#include "runtime/base/error.h"

namespace hone::gpu::glsl {
namespace {

bool is_wide(DType dtype) { return dtype == DType::i64 || dtype == DType::u64; }

std::string scalar_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  return is_wide(dtype) ? "uvec2" : is_signed(dtype) ? "int" : "uint";
}

/// Any scalar of 32 bits, as an integer of a type that is no wider.
std::string narrowed(DType dtype, const std::string& value, int64_t first_bit = 0) {
  std::string word = fmt::format("{}({})", scalar_type(dtype), value);
  if (byte_size(dtype) == 4) return word;
  return fmt::format("bitfieldExtract({}, {}, {})", word, first_bit, 8 * byte_size(dtype));
}

std::string pair_of(uint64_t bits) {
  return fmt::format("uvec2({}u, {}u)", static_cast<uint32_t>(bits), bits >> 32);
}

std::string literal(const Expr& constant) {
  const DType dtype = constant->dtype;
  const double real = constant->real;
  if (dtype == DType::boolean) return constant->integer != 0 ? "true" : "false";
  if (is_wide(dtype)) return pair_of(constant->integer);
  if (constant->integer < 0)
    return fmt::format("int({}u)", static_cast<uint32_t>(constant->integer));
  if (is_integer(dtype)) return fmt::format("{}{}", constant->integer, is_signed(dtype) ? "" : "u");
  if (dtype == DType::f64)
    return fmt::format("packDouble2x32({})", pair_of(std::bit_cast<uint64_t>(real)));
  const auto single = static_cast<float>(real);
  if (std::isnormal(single) || std::bit_cast<uint32_t>(single) == 0)
    return fmt::format("({:.8e})", single);
  return fmt::format("uintBitsToFloat({:#x}u)", std::bit_cast<uint32_t>(single));
}

std::string converted(DType to, DType from, const std::string& value) {
  const std::string type = scalar_type(to);
  if (to == DType::f16) return fmt::format("to_half({})", value);
  if (from == DType::f16) return fmt::format("from_half({})", value);
  if (is_wide(to)) {
    if (is_wide(from)) return value;
    if (is_float(from)) return fmt::format("to_{}({})", to_string(to), value);
    return fmt::format(fmt::runtime(is_signed(from) ? "widen({})" : "uvec2({}, 0)"), value);
  }
  if (!is_wide(from))
    return is_integer(to) ? narrowed(to, value) : fmt::format("{}({})", type, value);
  if (is_float(to)) return fmt::format("{}_to_{}({})", to_string(from), type, value);
  return is_integer(to) ? narrowed(to, value + ".x") : fmt::format("({} != uvec2(0))", value);
}

/// Patterns for `fmt`: {0} and {1} are the operands, {t} is the name of their `DType` once it is 32
/// bits or more, and {m} masks a shift.
using Patterns = std::map<Op, std::string_view>;

/// For any type whose own table lacks the operation. Any other is a function of the same name.
const Patterns usual{
    {Op::add, "({0} + {1})"},     {Op::sub, "({0} - {1})"},        {Op::mul, "({0} * {1})"},
    {Op::neg, "(-{0})"},          {Op::min, "min({0}, {1})"},      {Op::max, "max({0}, {1})"},
    {Op::bit_and, "({0} & {1})"}, {Op::bit_or, "({0} | {1})"},     {Op::bit_xor, "({0} ^ {1})"},
    {Op::bit_not, "(~{0})"},      {Op::equal, "({0} == {1})"},     {Op::not_equal, "({0} != {1})"},
    {Op::less, "({0} < {1})"},    {Op::less_equal, "({0} <= {1})"}};

const Patterns logic{{Op::bit_and, "({0} && {1})"}, {Op::min, "({0} && {1})"},
                     {Op::bit_or, "({0} || {1})"},  {Op::max, "({0} || {1})"},
                     {Op::bit_xor, "({0} != {1})"}, {Op::bit_not, "(!{0})"},
                     {Op::less, "(!{0} && {1})"},   {Op::less_equal, "(!{0} || {1})"}};

const Patterns floats{
    {Op::div, "divide({0}, {1})"}, {Op::sqrt, "root({0})"}, {Op::round, "roundEven({0})"}};

const Patterns integers{{Op::popcount, "bitCount(bitfieldExtract(uint({0}), 0, {m} + 1))"},
                        {Op::shift_left, "({0} << ({1} & {m}))"},
                        {Op::shift_right, "({0} >> ({1} & {m}))"}};

const Patterns pairs{{Op::add, "add64({0}, {1})"},
                     {Op::sub, "sub64({0}, {1})"},
                     {Op::mul, "mul64({0}, {1})"},
                     {Op::neg, "neg64({0})"},
                     {Op::abs, "abs_{t}({0})"},
                     {Op::min, "min_{t}({0}, {1})"},
                     {Op::max, "max_{t}({0}, {1})"},
                     {Op::less, "less_{t}({0}, {1})"},
                     {Op::less_equal, "(!less_{t}({1}, {0}))"},
                     {Op::popcount, "popcount64({0})"},
                     {Op::shift_left, "left64({0}, {1}.x)"},
                     {Op::shift_right, "right_{t}({0}, {1}.x)"}};

std::string arithmetic(Op op, DType dtype, const std::string& a, const std::string& b) {
  const std::string widened =
      fmt::format("{}{}", is_signed(dtype) ? 'i' : 'u', is_wide(dtype) ? 64 : 32);
  if (is_unsigned(dtype) && op == Op::abs) return a;
  if (is_integer(dtype) && op >= Op::div && op <= Op::trunc_mod) {
    if (is_unsigned(dtype)) op = op == Op::div || op == Op::trunc_div ? Op::div : Op::mod;
    return fmt::format("{}_{}({}, {})", to_string(op), widened, a, b);
  }
  const Patterns& own = dtype == DType::boolean ? logic
                        : is_float(dtype)       ? floats
                        : is_wide(dtype)        ? pairs
                                                : integers;
  if (!own.contains(op) && !usual.contains(op)) return fmt::format("{}({})", to_string(op), a);
  return fmt::format(fmt::runtime((own.contains(op) ? own : usual).at(op)), a, b,
                     fmt::arg("t", widened), fmt::arg("m", 8 * byte_size(dtype) - 1));
}

/// A driver cannot see through the functions that divide pairs of words.
std::optional<std::string> by_power_of_two(const Expr& expr, const std::string& dividend) {
  if (!is_wide(expr->dtype) || (expr->op != Op::div && expr->op != Op::mod)) return std::nullopt;
  const auto divisor =
      static_cast<uint64_t>(std::max<int64_t>(expr[1].as_integer().value_or(0), 0));
  if (!std::has_single_bit(divisor)) return std::nullopt;
  return expr->op == Op::mod ? fmt::format("({} & {})", dividend, pair_of(divisor - 1))
                             : fmt::format("right_{}({}, {}u)", to_string(expr->dtype), dividend,
                                           std::countr_zero(divisor));
}

/// The bits of one element, with zeros after them.
std::string bits_of(DType dtype, const std::string& value) {
  if (dtype == DType::f32) return fmt::format("floatBitsToUint({})", value);
  if (dtype == DType::f64) return fmt::format("unpackDouble2x32({})", value);
  if (!is_signed(dtype) || is_wide(dtype)) return value;
  return narrowed(dtype == DType::i8    ? DType::u8
                  : dtype == DType::i16 ? DType::u16
                                        : DType::u32,
                  value);
}

}  // namespace

std::string words_type(int64_t bytes) {
  return bytes <= 4 ? "uint" : fmt::format("uvec{}", bytes / 4);
}

std::string type_of(const Expr& value) {
  return value->lanes == 1 ? scalar_type(value->dtype) : words_type(bytes_of(value));
}

std::string operation(const Expr& expr, std::span<const std::string> operands) {
  const DType dtype = expr->dtype;
  switch (expr->op) {
    case Op::constant:
      return literal(expr);
    case Op::cast:
      return converted(dtype, expr[0]->dtype, operands[0]);
    case Op::bitcast:
      return unpacked(dtype, bits_of(expr[0]->dtype, operands[0]), byte_size(dtype), 0);
    case Op::select:
      if (is_wide(dtype)) return fmt::format("pick({})", fmt::join(operands, ", "));
      return fmt::format("mix({}, {}, {})", operands[2], operands[1], operands[0]);
    case Op::fma:
      return fmt::format("{}({})", is_strict(expr) ? "exact_fma" : "fma",
                         fmt::join(operands, ", "));
    default:
      if (const std::optional<std::string> shifted = by_power_of_two(expr, operands[0]))
        return *shifted;
      const std::string result =
          arithmetic(expr->op, expr[0]->dtype, operands.front(), operands.back());
      const bool may_spill = is_integer(dtype) && (byte_size(dtype) < 4 ||
                                                   (expr->op == Op::popcount && !is_wide(dtype)));
      return may_spill ? narrowed(dtype, result) : result;
  }
}

std::string unpacked(DType dtype, const std::string& words, int64_t bytes, int64_t lane) {
  const int64_t size = byte_size(dtype);
  const int64_t count = std::max<int64_t>(size / 4, 1);
  std::string part = words;
  if (bytes > 4 * count) part += "." + std::string("xyzw").substr(lane * size / 4, count);
  if (dtype == DType::f32) return fmt::format("uintBitsToFloat({})", part);
  if (dtype == DType::f64) return fmt::format("packDouble2x32({})", part);
  return is_wide(dtype) ? part : narrowed(dtype, part, 8 * (lane * size % 4));
}

std::string packed(DType dtype, const std::vector<std::string>& elements) {
  const int64_t size = byte_size(dtype);
  std::vector<std::string> parts;
  for (int64_t byte = 0; const std::string& element : elements) {
    const std::string bits = bits_of(dtype, element);
    if (byte % 4 == 0) {
      parts.push_back(bits);
    } else {
      parts.back() += fmt::format(" | {} << {}", bits, 8 * (byte % 4));
    }
    byte += size;
  }
  return fmt::format("{}({})", words_type(size * std::ssize(elements)), fmt::join(parts, ", "));
}

}  // namespace hone::gpu::glsl
