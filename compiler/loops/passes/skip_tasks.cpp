#include "compiler/loops/passes/skip_tasks.h"

#include "compiler/kernel/vector_expr.h"

namespace hone {

LoopKernel skip_tasks(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  for (Phase& phase : result.phases) {
    if (!phase.runs_if) continue;
    const Expr is_set = cast(DType::boolean, read(phase.runs_if->buffer, DType::i32, 1, 0));
    phase.count = select(phase.runs_if->is_set ? is_set : ~is_set, phase.count, 0);
    phase.runs_if.reset();
  }
  return result;
}

}  // namespace hone
