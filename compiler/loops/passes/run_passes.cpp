#include "compiler/loops/passes/run_passes.h"

#include <algorithm>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/verify_loops.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// What the caller of the generated code relies on.
bool has_same_interface(const LoopKernel& before, const LoopKernel& after) {
  const auto is_kept = [&](const Buffer& argument, const Buffer& kept) {
    return kept.scope == argument.scope && kept.dtype == argument.dtype;
  };
  const std::vector<std::string> arguments = arguments_of(before);
  return before.sizes == after.sizes && arguments == arguments_of(after) &&
         std::equal(before.buffers.begin(), before.buffers.begin() + std::ssize(arguments),
                    after.buffers.begin(), is_kept);
}

std::optional<std::string> find_user_fault(const LoopKernel& before, const LoopKernel& after) {
  if (!has_same_interface(before, after)) return "it changed the arguments or the sizes";
  if (std::ranges::any_of(after.phases, [](const Phase& phase) { return phase.block.has_value(); }))
    return "it gave a phase a block of threads, which only a GPU has";
  return verify_loops(after);
}

}  // namespace

LoopKernel run_passes(LoopKernel loops, std::span<const NamedPass> passes,
                      const LoopObserver& observer) {
  for (size_t done = 0; done <= passes.size(); ++done) {
    if (done > 0) loops = passes[done - 1].run(loops);
    if (!observer && done < passes.size()) continue;
    const std::string_view name = done > 0 ? passes[done - 1].name : "build_loops";
    if (const std::optional<std::string> fault = verify_loops(loops))
      throw_broken_invariant(fmt::format("after {}, {}", name, *fault), __FILE__, __LINE__);
    if (observer) observer(name, loops);
  }
  return loops;
}

LoopKernel run_user_pass(const LoopPass& pass, const Kernel& kernel, const LoopKernel& loops) {
  LoopKernel result = pass(kernel, loops);
  if (const std::optional<std::string> fault = find_user_fault(loops, result))
    throw InputError("your pass broke the loops of {}: {}", kernel.name, *fault);
  return result;
}

}  // namespace hone
