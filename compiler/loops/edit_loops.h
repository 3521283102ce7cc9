#pragma once

#include <functional>

#include "compiler/kernel/rename.h"
#include "compiler/loops/loop_ir.h"

namespace hone {

/// Visits every statement, those inside a loop or branch before it. `visitor` may change it.
void for_each_statement(LoopKernel& kernel, const std::function<void(Statement&)>& visitor);
void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visitor);

/// Renames the buffers that `body` reads, writes or prefetches.
void rename_buffers(Body& body, const Renaming& names);

/// Carries out each `For::unroll`. The copies of a body have names of their own, and share its
/// registers.
///
///     for i < 7, unroll 3 { f(i) }
///     ->  for j < 2 { f(3 * j); f(3 * j + 1); f(3 * j + 2) }; f(6)
LoopKernel unroll_loops(LoopKernel kernel);

}  // namespace hone
