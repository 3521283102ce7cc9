#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hone {

/// An element type. Modules store these numbers, so new types go at the end.
/// A `boolean` is stored as one byte that holds 0 or 1.
enum class DType : uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

/// For a number that was read from a file or a message.
constexpr bool is_dtype(DType type) { return type <= DType::f64; }
constexpr bool is_float(DType type) { return type >= DType::f16 && type <= DType::f64; }
constexpr bool is_half(DType type) { return type == DType::f16 || type == DType::bf16; }
constexpr bool is_signed(DType type) { return type >= DType::i8 && type <= DType::i64; }
constexpr bool is_unsigned(DType type) { return type >= DType::u8 && type <= DType::u64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }

int64_t byte_size(DType type);

/// "bool", "i32", "f32" and so on.
std::string_view to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);

/// Conversions for the 16-bit float types, `f16` and `bf16`. Encoding rounds to nearest even.
uint16_t encode_half(DType type, double value);
double decode_half(DType type, uint16_t bits);

/// The value of float type `type` nearest to `value`.
double round_to(DType type, double value);

/// `value` as integer or boolean type `type` holds it, sign- or zero-extended to 64 bits.
int64_t wrap_to(DType type, int64_t value);

}  // namespace hone
