#pragma once

#include <string>
#include <string_view>

#include "compiler/kernel/expr.h"

namespace hone {

/// The type of a number that nothing gives one: `f32` with a point or an exponent, else `i64`.
DType default_literal_type(std::string_view number);

/// The constant that the number's text means. Throws `InputError` if the type cannot hold it.
Expr parse_literal(std::string_view number, DType dtype);

/// A constant's value, without its type, in text that `parse_literal` reads back exactly.
std::string literal_text(const Expr& constant);

}  // namespace hone
