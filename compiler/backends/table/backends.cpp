#include "compiler/backends/backend.h"
#include "compiler/backends/cpu/backend.h"
#include "compiler/backends/gpu/backend.h"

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

}  // namespace hone
