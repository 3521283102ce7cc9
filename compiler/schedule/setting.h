#pragma once

#include <span>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// The schedule that gives each tunable its value at `options`, or with none its first.
Schedule schedule_of(Schedule::Form form, std::span<const Tunable> tunables,
                     std::span<const size_t> options = {});

/// The value of each tunable. One that the schedule leaves out has its first. Throws
/// `IllegalSchedule` for a name or a value that is not listed.
std::vector<int64_t> values_in(const Schedule& schedule, std::span<const Tunable> tunables);

/// Throws `IllegalSchedule` if it is a setting.
void require_staged(const Schedule& schedule);

}  // namespace hone
