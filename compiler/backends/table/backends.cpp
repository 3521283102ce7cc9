#include "compiler/backends/backend.h"
#include "compiler/backends/cpu/backend.h"
#include "compiler/backends/gpu/backend.h"
#include "compiler/backends/plugin/offload.h"
#include "compiler/backends/settings.h"

namespace hone {

const Backend& backend_for(const Target& target) {
  static const Backend* const table[] = {
      &cpu::backend(),
      &gpu::backend(),
  };
  for (const Backend* backend : table) {
    if (backend->serves(target)) return *backend;
  }
  throw InputError("no back end compiles for {}", target.triple);
}

const CodeGenerator& generator_for(const Schedule& schedule, const Target& target) {
  if (schedule.form == Schedule::Form::offloaded && target.accelerator) return plugin::generator();
  return backend_for(target);
}

std::optional<Settings> settings_of(const Kernel& kernel, const Target& target) {
  if (kernel.procedure) return Settings{Schedule::Form::written, kernel.procedure->tunables};
  return target.accelerator ? plugin::offered_settings(kernel, target) : std::nullopt;
}

}  // namespace hone
