#pragma once

#include "compiler/loops/loop_ir.h"

namespace hone {

/// Carries out each `For::unroll`. The copies of a body have names of their own, and share its
/// registers. Throws `InputError` for a number of copies that is out of range.
///
///     for i < 7, unroll 3 { f(i) }
///     ->  for j < 2 { f(3 * j); f(3 * j + 1); f(3 * j + 2) }; f(6)
LoopKernel unroll_loops(const LoopKernel& kernel);

}  // namespace hone
