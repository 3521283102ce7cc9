#pragma once

#include <vector>

#include "compiler/kernel/expr.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// How far the variant is from serving `extents`, as arithmetic on sizes. It ranks variants as the
/// virtual machine does, to about one part in a thousand.
Expr distance_of(const vm::Variant& variant, const std::vector<Expr>& extents);

}  // namespace hone
