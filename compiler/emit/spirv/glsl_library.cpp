#include <fmt/format.h>

#include "compiler/emit/spirv/glsl_values.h"

namespace hone::gpu::glsl {
namespace {

constexpr std::string_view native_wide = R"(
uvec2 add64(uvec2 a, uvec2 b) { return unpackUint2x32(packUint2x32(a) + packUint2x32(b)); }
uvec2 mul64(uvec2 a, uvec2 b) { return unpackUint2x32(packUint2x32(a) * packUint2x32(b)); }
)";

constexpr std::string_view emulated_wide = R"(
uvec2 add64(uvec2 a, uvec2 b) { uvec2 sum = a + b; return uvec2(sum.x, sum.y + uint(sum.x < a.x)); }
uvec2 mul64(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}
)";

constexpr std::string_view wide = R"(
uvec2 widen(int a) { return uvec2(a, a >> 31); }
uvec2 neg64(uvec2 a) { return add64(~a, uvec2(1, 0)); }
uvec2 sub64(uvec2 a, uvec2 b) { return add64(a, neg64(b)); }
uvec2 pick(bool c, uvec2 a, uvec2 b) { return mix(b, a, bvec2(c)); }
bool less_u64(uvec2 a, uvec2 b) { return mix(a.y < b.y, a.x < b.x, a.y == b.y); }
bool less_i64(uvec2 a, uvec2 b) { return mix(int(a.y) < int(b.y), a.x < b.x, a.y == b.y); }
uvec2 abs_i64(uvec2 a) { return pick(int(a.y) < 0, neg64(a), a); }
uvec2 min_i64(uvec2 a, uvec2 b) { return pick(less_i64(a, b), a, b); }
uvec2 max_i64(uvec2 a, uvec2 b) { return pick(less_i64(a, b), b, a); }
uvec2 min_u64(uvec2 a, uvec2 b) { return pick(less_u64(a, b), a, b); }
uvec2 max_u64(uvec2 a, uvec2 b) { return pick(less_u64(a, b), b, a); }
uvec2 popcount64(uvec2 a) { return uvec2(bitCount(a.x) + bitCount(a.y), 0); }
uvec2 left64(uvec2 a, uint n) {
  uint s = n & 31u;
  return pick((n & 32u) == 0u, uvec2(a.x << s, a.y << s | a.x >> 1 >> (31u - s)), uvec2(0, a.x << s));
}
uvec2 right_u64(uvec2 a, uint n) {
  uint s = n & 31u;
  return pick((n & 32u) == 0u, uvec2(a.x >> s | a.y << 1 << (31u - s), a.y >> s), uvec2(a.y >> s, 0));
}
uvec2 right_i64(uvec2 a, uint n) { uvec2 sign = uvec2(int(a.y) >> 31); return right_u64(a ^ sign, n) ^ sign; }
float u64_to_float(uvec2 a) {
  uint n = uint(findMSB(a.y) + 1);
  uvec2 top = right_u64(a, n);
  return float(top.x | uint(left64(top, n) != a)) * uintBitsToFloat((127u + n) << 23);
}
)";

/// Dividing by zero gives 0, and the lowest value by -1 wraps.
constexpr std::string_view division = R"(
uint div_u32(uint a, uint b) { return b == 0u ? 0u : a / b; }
uint mod_u32(uint a, uint b) { return b == 0u ? 0u : a % b; }
int trunc_div_i32(int a, int b) { int q = int(div_u32(uint(abs(a)), uint(abs(b)))); return (a ^ b) < 0 ? -q : q; }
int trunc_mod_i32(int a, int b) { return b == 0 ? 0 : a - trunc_div_i32(a, b) * b; }
int div_i32(int a, int b) { return trunc_div_i32(a, b) - int(trunc_mod_i32(a, b) != 0 && (a ^ b) < 0); }
int mod_i32(int a, int b) { return b == 0 ? 0 : a - div_i32(a, b) * b; }
)";

constexpr std::string_view native_quotient = R"(
uvec2 div_u64(uvec2 a, uvec2 b) { return pick(b == uvec2(0), b, unpackUint2x32(packUint2x32(a) / max(packUint2x32(b), 1ul))); }
)";

constexpr std::string_view emulated_quotient = R"(
uvec2 div_u64(uvec2 a, uvec2 b) {
  bool is_short = (a.y | b.y) == 0u || b == uvec2(0);
  uvec2 quotient = uvec2(is_short ? div_u32(a.x, b.x) : 0u, 0);
  for (uint n = is_short ? 64u : 63u; n < 64u; --n) {
    bool fits = !less_u64(right_u64(a, n), b);
    a = pick(fits, sub64(a, left64(b, n)), a);
    quotient = left64(quotient, 1u) | uvec2(fits, 0);
  }
  return quotient;
}
)";

constexpr std::string_view wide_division = R"(
uvec2 left_over(uvec2 a, uvec2 b, uvec2 q) { return pick(b == uvec2(0), b, sub64(a, mul64(q, b))); }
uvec2 mod_u64(uvec2 a, uvec2 b) { return left_over(a, b, div_u64(a, b)); }
uvec2 trunc_div_i64(uvec2 a, uvec2 b) { uvec2 q = div_u64(abs_i64(a), abs_i64(b)); return pick(int(a.y ^ b.y) < 0, neg64(q), q); }
uvec2 trunc_mod_i64(uvec2 a, uvec2 b) { return left_over(a, b, trunc_div_i64(a, b)); }
uvec2 div_i64(uvec2 a, uvec2 b) {
  uvec2 q = trunc_div_i64(a, b);
  return pick(int(a.y ^ b.y) < 0 && left_over(a, b, q) != uvec2(0), add64(q, uvec2(~0u)), q);
}
uvec2 mod_i64(uvec2 a, uvec2 b) { return left_over(a, b, div_i64(a, b)); }
)";

/// `packHalf2x16` may round in any direction, and `unpackHalf2x16` may take a subnormal for zero.
constexpr std::string_view single = R"(
uint to_half(float value) {
  uint bits = floatBitsToUint(value), size = bits & 0x7fffffffu;
  precise float tiny = abs(value) + 0.5;
  uint normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
  uint rounded = size < 0x38800000u ? floatBitsToUint(tiny) - 0x3f000000u : min(normal, 0x7c00u);
  return (size > 0x7f800000u ? 0x7e00u : rounded) | (bits >> 16 & 0x8000u);
}
float from_half(uint bits) {
  float tiny = uintBitsToFloat(floatBitsToUint(float(bits & 0x3ffu) * 5.9604644775390625e-8) | (bits & 0x8000u) << 16);
  return (bits & 0x7c00u) == 0u ? tiny : unpackHalf2x16(bits).x;
}
float upper_half(float a) { return uintBitsToFloat((floatBitsToUint(a) + 0x800u) & ~0xfffu); }
)";

constexpr std::string_view twice = R"(
double divide(double a, double b) { precise double q = a / b; return q; }
double root(double a) { return sqrt(a); }
double u64_to_double(uvec2 a) { precise double sum = double(a.y) * 4294967296.0lf + double(a.x); return sum; }
double upper_half(double a) { return packDouble2x32(add64(unpackDouble2x32(a), uvec2(1u << 26, 0)) & uvec2(~0u << 27, ~0u)); }
)";

/// Vulkan's `fma` may round twice. `exact_fma` adds up Dekker's exact parts of the product.
constexpr std::string_view for_any_float = R"(
{0} i64_to_{0}(uvec2 a) {{ {0} size = u64_to_{0}(abs_i64(a)); return int(a.y) < 0 ? -size : size; }}
uvec2 to_u64({0} a) {{
  precise {0} high = floor(a / 4294967296.0), low = a - high * 4294967296.0;
  return uvec2(low, high);
}}
uvec2 to_i64({0} a) {{ uvec2 size = to_u64(abs(a)); return pick(a < 0.0, neg64(size), size); }}
{0} exact_fma({0} a, {0} b, {0} c) {{
  precise {0} a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
  precise {0} product = a * b, lost = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
  precise {0} sum = product + c, part = sum - product;
  precise {0} whole = sum + ((product - (sum - part)) + (c - part) + lost);
  return isnan(whole) || isinf(whole) ? sum : whole;
}}
)";

/// Vulkan's quotients and roots may be several units off, and a divisor over 2^126 may give zero.
/// One step of Newton's method mends them, where the operand is too large for its parts to
/// underflow.
constexpr std::string_view corrected = R"(
float plus_if_safe(float rough, float step, float a) {
  precise float sum = rough + step;
  return abs(a) > 1e-27 && !isnan(sum) && !isinf(sum) ? sum : rough;
}
float divide(float a, float b) {
  precise float scale = abs(b) > 8e37 ? 0.25 : 1.0, x = a * scale, y = b * scale, q = x / y;
  return plus_if_safe(q, exact_fma(-q, y, x) / y, x);
}
float root(float a) {
  precise float r = sqrt(a);
  return plus_if_safe(r, exact_fma(-r, r, a) / (r + r), a);
}
)";

}  // namespace

std::string preamble(const Gpu& gpu) {
  std::string text = "#version 450\n";
  const auto require = [&](bool is_used, std::string_view extension) {
    if (is_used) text += fmt::format("#extension GL_EXT_{} : require\n", extension);
  };
  require(gpu.has_i64, "shader_explicit_arithmetic_types_int64");
  require(gpu.has_8_bit_storage, "shader_8bit_storage");
  require(gpu.has_16_bit_storage, "shader_16bit_storage");
  require(gpu.has_float_controls, "spirv_intrinsics");
  text += fmt::format("{}{}{}{}{}{}", gpu.has_i64 ? native_wide : emulated_wide, wide, division,
                      gpu.has_i64 ? native_quotient : emulated_quotient, wide_division, single);
  text += fmt::format(for_any_float, "float") + std::string(corrected);
  if (gpu.has_f64) text += std::string(twice) + fmt::format(for_any_float, "double");
  return text;
}

}  // namespace hone::gpu::glsl
