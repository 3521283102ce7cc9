#include "compiler/loops/passes/flag_failures.h"

#include "compiler/loops/edit_loops.h"
#include "compiler/loops/gpu_launch.h"

namespace hone {

LoopKernel flag_failures(const LoopKernel& kernel) {
  const Write raise{gpu::failure_flag, 0, integer_constant(DType::i32, 1)};
  LoopKernel result = kernel;
  bool can_fail = false;
  for_each_statement(result, [&](Statement& statement) {
    const auto* check = std::get_if<FailIf>(&statement.is);
    if (check == nullptr) return;
    statement = {Branch{check->condition, {{raise}}}};
    can_fail = true;
  });
  if (can_fail) result.buffers.push_back({raise.buffer, Buffer::Scope::scratch, DType::i32, 1});
  return result;
}

}  // namespace hone
