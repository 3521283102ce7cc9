#pragma once

#include <optional>

#include "compiler/backends/cpu/instructions/table.h"
#include "compiler/loops/loop_builder.h"

namespace hone {

/// A kernel's `dot4`, by the target's best row for bytes. Nothing if no row has that many lanes.
std::optional<Expr> add_byte_dot(const ByteDot& dot, const Target& target);

/// What that costs with `lanes` lanes, in instructions that issue as fast as a multiply-add.
double byte_dot_instructions(const Target& target, int lanes);

}  // namespace hone
