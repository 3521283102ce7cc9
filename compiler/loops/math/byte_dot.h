#pragma once

#include "compiler/loops/loop_builder.h"

namespace hone {

/// `sum` plus the kernel's `dot4` expression `dot`, whose operands are lowered to `a` and `b`.
Expr add_dot4(LoopBuilder& builder, const Expr& dot, const Expr& a, const Expr& b, const Expr& sum);

}  // namespace hone
