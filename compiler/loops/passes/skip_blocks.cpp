#include "compiler/loops/passes/skip_blocks.h"

#include <utility>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/edit_loops.h"

namespace hone {
namespace {

/// All the threads of a launch take the same branch, so `body` may hold barriers.
Body only_if(const FlagTest& test, Body body) {
  // PoCL 3.1 gives every thread the first one's path through what follows a branch's last barrier.
  bool has_barrier = false;
  for_each_statement(body,
                     [&](const Statement& each) { has_barrier = has_barrier || is_barrier(each); });
  if (has_barrier && !is_barrier(body.back())) body.push_back({Barrier{}});
  const Expr zero = integer_constant(DType::i32, 0);
  const Expr flag({.op = Op::variable, .dtype = DType::i32, .name = "flag."});
  return {{Let{flag, read(test.buffer, DType::i32, 1, 0)}},
          {Branch{test.is_set ? not_equal(flag, zero) : equal(flag, zero), std::move(body)}}};
}

}  // namespace

LoopKernel skip_blocks(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  for (Phase& phase : result.phases) {
    if (phase.runs_if) phase.body = only_if(*phase.runs_if, std::move(phase.body));
    phase.runs_if.reset();
  }
  return result;
}

}  // namespace hone
