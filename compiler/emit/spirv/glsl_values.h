#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/kernel/expr.h"
#include "runtime/target/target.h"

/// Values in GLSL, in the types that every device has.
///
/// An integer of up to 32 bits is an `int` or a `uint`, extended from its own width. One of 64 is a
/// `uvec2`. An `f16` is its bits. A vector is its bytes, in one, two or four words.
namespace hone::gpu::glsl {

/// The version, the extensions, and the functions that the text of `operation` calls.
std::string preamble(const Gpu& gpu);

inline int64_t bytes_of(const Expr& value) { return value->lanes * byte_size(value->dtype); }

std::string type_of(const Expr& value);
/// "uint", "uvec2" or "uvec4".
std::string words_type(int64_t bytes);

/// For a scalar that touches no memory.
std::string operation(const Expr& expr, std::span<const std::string> operands);

/// One of the elements that `words` holds, which are `bytes` in all.
std::string unpacked(DType dtype, const std::string& words, int64_t bytes, int64_t lane);
/// The words that hold these elements, with zeros after them.
std::string packed(DType dtype, const std::vector<std::string>& elements);

}  // namespace hone::gpu::glsl
