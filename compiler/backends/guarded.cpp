#include "compiler/backends/guarded.h"

#include "compiler/backends/space.h"
#include "compiler/loops/lower/join_parts.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "compiler/schedule/setting.h"

namespace hone {

LoweredKernel build_guarded(const Kernel& kernel, const Schedule& schedule, const Target& target,
                            const PartBuilder& build) {
  require_staged(schedule);
  const std::optional<Kernel> guard = guard_of(kernel, schedule.rewrites);
  if (!guard) return build(kernel, schedule, false);
  const SpaceOptions direct{.accuracy = Accuracy::reorders};
  std::vector<LoweredPart> parts;
  parts.push_back({*guard, build(*guard, default_schedule(*guard, target, direct), true)});
  parts.push_back({kernel, build(kernel, schedule, false), true});
  parts.push_back({kernel, build(kernel, default_schedule(kernel, target, direct), false), false});
  return join_parts(kernel, std::move(parts));
}

}  // namespace hone
