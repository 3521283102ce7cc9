#include "compiler/backends/compile_kernel.h"

namespace hone {

CompiledKernel compile_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const std::string& symbol, const LoopPass& pass,
                              const std::optional<Slot>& slot) {
  if (pass && !capabilities_of(target).runs_loop_passes)
    throw InputError("a pass over loops applies only to a CPU's target");
  return generator_for(schedule, target).compile(kernel, schedule, target, symbol, pass, slot);
}

std::string list_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const std::string& symbol, Listing listing) {
  return generator_for(schedule, target).list(kernel, schedule, target, symbol, listing);
}

}  // namespace hone
