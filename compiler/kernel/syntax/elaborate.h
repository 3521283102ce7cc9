#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/syntax/syntax.h"

namespace hone {

/// Gives the meaning of what depends on the surroundings: names, `x[i]`, reductions and scans.
/// `locals` holds the enclosing `let`s.
using Resolver = std::function<Expr(const Syntax& syntax, const Bindings& locals)>;

/// Turns syntax into a typed expression. A number takes the type of the operand beside it, or else
/// `expected`, or else its default type. `other_calls` takes the functions that it does not know.
Expr elaborate(const Tokens& tokens, const Syntax& syntax, const Resolver& resolve,
               std::optional<DType> expected = std::nullopt, const Bindings& locals = {},
               const Resolver& other_calls = {});

/// Throws `InputError` unless a call has so many.
void require_arguments(const Syntax& call, size_t count);

DType type_named(const Tokens& tokens, const Syntax& syntax);

/// Whether only numbers decide the value, so that its type is still open.
bool is_untyped(const Syntax& syntax);

/// The unary or binary operation that is called by this name.
std::optional<Op> parse_op(std::string_view name);

/// An expression in which every name is a symbolic size.
Expr elaborate_sizes(const Tokens& tokens, const Syntax& syntax);

/// One that is `i64` and not negative, simplified.
Expr elaborate_extent(const Tokens& tokens, const Syntax& syntax);

/// "f32[m, 3]"; "f32" alone is a scalar.
TensorType parse_tensor_type(Tokens& tokens);

}  // namespace hone
