#include "compiler/backends/cpu/lower/join_parts.h"

#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/vector_expr.h"
#include "runtime/base/tensor.h"

namespace hone {

LoweredKernel join_parts(const Kernel& kernel, const std::vector<GuardedPart>& parts,
                         std::vector<LoweredKernel> lowered) {
  JointArguments joint(kernel);
  LoopKernel loops{.sizes = sizes_of(kernel)};
  std::vector<Buffer> scratch;
  std::string verdict = parts.front().kernel.outputs[0];
  for (size_t i = 0; i < parts.size(); ++i) {
    LoopKernel& part = lowered[i].loops;
    std::vector<std::string> buffers;
    for (const Buffer& buffer : part.buffers) buffers.push_back(buffer.name);
    const Renaming names = joint.add(parts[i].kernel, buffers, lowered[i].prepare);
    if (i == 0) {
      rename(verdict, names);
      scratch.push_back({verdict, Buffer::Scope::shared, 0});
    }
    for (Buffer& buffer : part.buffers) {
      rename(buffer.name, names);
      if (buffer.scope == Buffer::Scope::shared)
        buffer.position = simplify(buffer.position + buffer_alignment);
      if (buffer.scope != Buffer::Scope::argument) scratch.push_back(buffer);
    }
    loops.shared_bytes =
        simplify(maximum(loops.shared_bytes, part.shared_bytes + buffer_alignment));
    loops.thread_bytes = simplify(maximum(loops.thread_bytes, part.thread_bytes));

    const Expr passed = cast(DType::boolean, read(verdict, DType::i32, 1, 0));
    for (Phase& phase : part.phases) {
      rename_buffers(phase.body, names);
      if (const std::optional<bool> wanted = parts[i].runs_if)
        phase.count = select(*wanted ? passed : ~passed, phase.count, 0);
      loops.phases.push_back(std::move(phase));
    }
  }
  const std::vector<std::string> arguments = joint.arguments();
  for (const std::string& name : arguments)
    loops.buffers.push_back({name, Buffer::Scope::argument, std::ssize(loops.buffers)});
  loops.buffers.insert(loops.buffers.end(), scratch.begin(), scratch.end());
  return {std::move(loops), arguments, joint.prepare()};
}

}  // namespace hone
