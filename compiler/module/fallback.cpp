#include "compiler/module/fallback.h"

#include <algorithm>
#include <vector>

#include "compiler/backends/plain.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/contain_crash.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

/// Fastest first.
std::vector<Schedule> alternatives(const Kernel& kernel, const Target& target,
                                   const Bindings& sizes) {
  const Space space(kernel, target, {.sizes = sizes, .accuracy = Accuracy::reorders});
  std::vector<Schedule> schedules;
  for (const Point& point : space.best_points()) schedules.push_back(space.schedule_at(point));
  schedules.push_back(quick_schedule(kernel, target));
  schedules.push_back(plain_schedule(kernel, target));
  schedules.push_back(scalar_schedule(kernel, target));
  return schedules;
}

}  // namespace

std::optional<std::string> with_fallback(const Kernel& kernel, const Target& target,
                                         const Schedule& wanted, const Bindings& sizes,
                                         const std::function<void(const Schedule&)>& compile) {
  const auto crash_on = [&](const Schedule& schedule) -> std::optional<std::string> {
    try {
      compile(schedule);
      return std::nullopt;
    } catch (const LlvmCrash& crash) {
      return crash.what();
    }
  };
  std::vector<Schedule> tried{wanted};
  std::optional<std::string> crash = crash_on(wanted);
  if (!crash) return std::nullopt;
  for (const Schedule& other : alternatives(kernel, target, sizes)) {
    if (std::ranges::count(tried, other) > 0) continue;
    if (!crash_on(tried.emplace_back(other))) return crash;
  }
  throw Error("{} on each of {} schedules of this kernel:\n{}", *crash, tried.size(),
              to_text(kernel));
}

}  // namespace hone
