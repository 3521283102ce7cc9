#pragma once

#include <functional>
#include <optional>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/syntax/syntax.h"

namespace hone {

/// What gives a call's arguments their meaning.
struct VectorCallContext {
  const Tokens& tokens;
  std::function<Expr(const Syntax&, std::optional<DType> expected)> value_of;
  std::function<TensorType(const Syntax&)> tensor_named;
};

/// A call of `flat`, `broadcast` or another function of vector_expr.h. Throws `InputError` for any
/// other, and for arguments that do not fit.
Expr elaborate_vector_call(const Syntax& call, const VectorCallContext& context);

/// Throws `InputError` if an ordinary operation mixes vectors and scalars.
void require_matching_lanes(const Expr& expr);

/// An integer of any type as an index. Throws `InputError` for anything else.
Expr as_index(const Expr& value);

}  // namespace hone
