#pragma once

#include <optional>
#include <string>

#include "compiler/kernel/expr.h"

namespace hone {

/// Describes what is wrong with the outermost operation of `expr`: loops do not have it, or its
/// operands are of the wrong number, type or lanes. It looks up no name.
std::optional<std::string> verify_operation(const Expr& expr);

/// "f32", or "f32x8" for a vector.
std::string type_text(const Expr& value);

bool has_type(const Expr& value, DType dtype, int lanes = 1);
bool has_same_type(const Expr& a, const Expr& b);

/// Whether it is an `i64` or an `i32`, with that many lanes.
bool is_index_type(const Expr& value, int lanes = 1);

}  // namespace hone
