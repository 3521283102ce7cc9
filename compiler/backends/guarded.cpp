#include "compiler/backends/guarded.h"

#include "compiler/backends/space.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {

std::vector<GuardedPart> guarded_parts(const Kernel& kernel, const Schedule& schedule,
                                       const Target& target) {
  const std::optional<Kernel> guard = guard_of(kernel, schedule.rewrites);
  if (!guard) return {};
  const SpaceOptions direct{.accuracy = Accuracy::reorders};
  return {{*guard, default_schedule(*guard, target, direct)},
          {kernel, schedule, true},
          {kernel, default_schedule(kernel, target, direct), false}};
}

}  // namespace hone
