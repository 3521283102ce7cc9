#include "compiler/schedule/setting.h"

#include <fmt/format.h>

#include <algorithm>

namespace hone {

Schedule schedule_of(Schedule::Form form, std::span<const Tunable> tunables,
                     std::span<const size_t> options) {
  Schedule schedule{.form = form};
  for (size_t i = 0; i < tunables.size(); ++i)
    schedule.setting.emplace_back(tunables[i].name,
                                  tunables[i].values.at(options.empty() ? 0 : options[i]));
  return schedule;
}

std::vector<int64_t> values_in(const Schedule& schedule, std::span<const Tunable> tunables) {
  std::vector<int64_t> values;
  for (const Tunable& tunable : tunables) values.push_back(tunable.values[0]);
  for (const auto& [name, value] : schedule.setting) {
    const auto tunable = std::ranges::find(tunables, name, &Tunable::name);
    if (tunable == tunables.end()) throw IllegalSchedule("the kernel has no tunable `{}`", name);
    if (std::ranges::count(tunable->values, value) == 0)
      throw IllegalSchedule("`{}` cannot be {}; choose from {}", name, value,
                            fmt::join(tunable->values, ", "));
    values[tunable - tunables.begin()] = value;
  }
  return values;
}

void require_staged(const Schedule& schedule) {
  if (schedule.form != Schedule::Form::staged)
    throw IllegalSchedule("here, a schedule of this kernel lists its stages");
}

}  // namespace hone
