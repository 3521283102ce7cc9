#include "compiler/backends/compile_kernel.h"

namespace hone {

CompiledKernel compile_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const std::string& symbol, const LoopPass& pass,
                              const std::optional<Slot>& slot) {
  const Capabilities capabilities = capabilities_of(target);
  if (pass && !capabilities.runs_loop_passes)
    throw InputError("a pass over loops applies only to a CPU's target");
  HONE_CHECK(!slot || capabilities.writes_slots);
  return backend_for(target).compile(kernel, schedule, target, symbol, pass, slot);
}

std::string list_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const std::string& symbol, Listing listing) {
  return backend_for(target).list(kernel, schedule, target, symbol, listing);
}

}  // namespace hone
