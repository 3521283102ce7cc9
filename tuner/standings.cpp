#include "tuner/standings.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hone::tuner {
namespace {

constexpr size_t recent_measurements = 64;

double quantile(std::vector<double> values, double share) {
  const auto nth =
      values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace

void Standings::record(const std::string& candidate, const Measurement& measurement) {
  Entry& entry = entries_[candidate];
  if (entry.barred) return;
  if (measurement.failure == Failure::wrong_result) {
    entry = {.barred = true};
  } else if (measurement.failure != Failure::none) {
    if (entry.confirmed.empty()) entry.ratio.reset();
  } else if (measurement.confirmed) {
    entry.confirmed.push_back(measurement.ratio);
    entry.ratio = median(entry.confirmed);
  } else if (entry.confirmed.empty()) {
    entry.ratio = measurement.ratio;
  }
  if (measurement.failure == Failure::none && measurement.samples.size() >= 3) {
    default_seconds_.push_back(median(measurement.samples) / measurement.ratio);
    if (default_seconds_.size() > recent_measurements)
      default_seconds_.erase(default_seconds_.begin());
  }
}

bool Standings::is_barred(const std::string& candidate) const {
  return entries_.contains(candidate) && entries_.at(candidate).barred;
}

bool Standings::withdraw(const std::string& candidate) {
  return !std::exchange(entries_[candidate], {.barred = true}).barred;
}

std::optional<double> Standings::ratio_of(const std::string& candidate) const {
  const auto found = entries_.find(candidate);
  return found == entries_.end() ? std::nullopt : found->second.ratio;
}

std::optional<Standings::Leader> Standings::leader() const {
  std::optional<Leader> best;
  for (const auto& [candidate, entry] : entries_) {
    if (!entry.confirmed.empty() && (!best || entry.ratio < best->ratio))
      best = {candidate, *entry.ratio};
  }
  return best;
}

std::optional<std::string> Standings::fastest() const {
  const auto best = std::ranges::min_element(
      entries_, {}, [](const auto& each) { return each.second.ratio.value_or(INFINITY); });
  return best != entries_.end() && best->second.ratio ? std::optional(best->first) : std::nullopt;
}

std::vector<std::string> Standings::challengers(double factor, size_t most) const {
  const std::optional<Leader> best = leader();
  std::multimap<double, const std::string*> close;
  for (const auto& [candidate, entry] : entries_) {
    if (best && entry.ratio && entry.confirmed.empty() && *entry.ratio < factor * best->ratio) {
      close.emplace(*entry.ratio, &candidate);
    }
  }
  std::vector<std::string> found;
  for (const auto& [ratio, candidate] : close) {
    if (found.size() < most) found.push_back(*candidate);
  }
  return found;
}

std::optional<double> Standings::leader_seconds() const {
  const std::optional<Leader> best = leader();
  if (!best || default_seconds_.empty()) return std::nullopt;
  return quantile(default_seconds_, 0.25) * best->ratio;
}

}  // namespace hone::tuner
