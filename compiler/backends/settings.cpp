#include "compiler/backends/settings.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/setting.h"

namespace hone {

Family Settings::family() const {
  Family all{form == Schedule::Form::offloaded ? "offload" : "written"};
  for (const auto& [name, values] : tunables) {
    Choice& choice = all.choices.emplace_back(Choice{name});
    for (const int64_t value : values) choice.options.push_back(std::to_string(value));
  }
  return all;
}

Schedule Settings::schedule_at(const Point& point) const {
  return schedule_of(form, tunables, point.options);
}

Point Settings::nearest_point(const Schedule& schedule) const {
  Point point{0, Selection(tunables.size())};
  for (const auto& [name, value] : schedule.setting) {
    const auto tunable = std::ranges::find(tunables, name, &Tunable::name);
    if (tunable == tunables.end()) continue;
    const auto gap = [&](int64_t option) {
      return std::abs(static_cast<double>(option) - static_cast<double>(value));
    };
    point.options[tunable - tunables.begin()] =
        std::ranges::min_element(tunable->values, {}, gap) - tunable->values.begin();
  }
  return point;
}

Estimate Settings::estimate(const Schedule& schedule) const {
  const bool is_serial = form == Schedule::Form::written && schedule.form == Schedule::Form::serial;
  if (schedule.form != form && !is_serial)
    throw IllegalSchedule("a schedule of this kernel starts with `{}`", family().name);
  const std::vector<int64_t> values = values_in(schedule, tunables);
  const std::optional<double> time = seconds ? seconds(values) : 1;
  if (!time) throw IllegalSchedule("that setting does not fit the device");
  return {*time, {values.begin(), values.end()}};
}

Point Settings::best_point() const {
  if (!seconds) return {0, Selection(tunables.size())};
  ChoiceList list;
  std::vector<Knob<int64_t>> knobs;
  for (const auto& [name, values] : tunables)
    knobs.push_back(list.add_numbers(name, values, {.large = values.size() / 2}));
  const auto values_at = [&](const Selection& selection) {
    std::vector<int64_t> values;
    for (const Knob<int64_t>& knob : knobs) values.push_back(knob(selection));
    return values;
  };
  const std::vector<int64_t> best =
      values_at(descend_from_guesses(list, [&](const Selection& each) {
                  return seconds(values_at(each)).value_or(INFINITY);
                }).selection);
  Point point;
  for (size_t i = 0; i < best.size(); ++i)
    point.options.push_back(std::ranges::find(tunables[i].values, best[i]) -
                            tunables[i].values.begin());
  return point;
}

}  // namespace hone
