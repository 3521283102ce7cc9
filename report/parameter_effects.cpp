#include "report/parameter_effects.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tuner/standings.h"

namespace hone {

double ParameterEffect::spread() const {
  double most = 1;
  for (const Value& value : values) most = std::max(most, value.least_ratio.value_or(1));
  return most;
}

std::vector<ParameterEffect> effects_of(const std::vector<source::Parameter>& parameters,
                                        const std::vector<DatedTrial>& trials) {
  tuner::Standings standings;
  std::set<std::string> settings;
  for (const auto& [trial, time] : trials) {
    standings.record(trial.schedule, trial.measurement);
    settings.insert(trial.schedule);
  }
  double least = INFINITY;
  for (const std::string& setting : settings)
    least = std::min(least, standings.ratio_of(setting).value_or(least));
  std::map<std::pair<std::string, std::string>, ParameterEffect::Value> seen;
  for (const std::string& setting : settings) {
    const std::optional<double> ratio = standings.ratio_of(setting);
    for (const auto& choice : source::parse_setting(setting)) {
      ParameterEffect::Value& value = seen[choice];
      ++value.trials;
      value.failed += ratio ? 0 : 1;
      if (ratio) value.least_ratio = std::min(value.least_ratio.value_or(INFINITY), *ratio / least);
    }
  }
  std::vector<ParameterEffect> effects;
  for (const auto& [name, values] : parameters) {
    ParameterEffect& effect = effects.emplace_back(ParameterEffect{name});
    for (const std::string& text : values)
      effect.values.emplace_back(seen[{name, text}]).text = text;
  }
  std::ranges::stable_sort(effects, std::greater(), &ParameterEffect::spread);
  return effects;
}

}  // namespace hone
