#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "tuner/tuner.h"

namespace hone::tuner {

/// Runs a tuner against a made-up device, with two batches out at a time.
class Simulation {
 public:
  /// The ratio that a candidate shows when it is screened, or confirmed.
  using Device = std::function<Measurement(const std::string& candidate, bool confirm)>;

  Simulation(std::vector<TuningTask> tasks, const TunerOptions& options, const Device& device)
      : tuner(std::move(tasks), {}, options) {
    for (std::deque<Assignment> out;; out.pop_front()) {
      while (out.size() < 2) {
        std::optional<Assignment> assignment = tuner.next(Tuner::Phase::searching);
        if (!assignment) break;
        out.push_back(std::move(*assignment));
      }
      if (out.empty()) break;
      tuner.tell(out.front(), run(out.front().batch, device), 0.2);
    }
  }

  Standings::Leader leader() const { return tuner.tasks().at(0).standings().leader().value(); }

  Tuner tuner;
  std::vector<std::string> tried;
  std::vector<EarlierTrial> stored;

 private:
  BatchResult run(const TrialBatch& batch, const Device& device) {
    if (device(batch.incumbent.schedule, false).failure != Failure::none) {
      return {.problem = "the incumbent failed", .incumbent_failed = true};
    }
    BatchResult result;
    for (const auto& [candidate, module] : batch.candidates) {
      Measurement measurement = device(candidate, batch.confirm);
      const bool is_incumbent = candidate == batch.incumbent.schedule;
      measurement.confirmed = batch.confirm || is_incumbent;
      if (is_incumbent) measurement.ratio = batch.incumbent_ratio;
      measurement.samples.assign(3, measurement.ratio * 1e-3);
      if (!batch.confirm) tried.push_back(candidate);
      stored.push_back({candidate, measurement});
      result.measurements.push_back(measurement);
    }
    return result;
  }
};

/// A device on which all candidates are equally fast.
inline Measurement level(const std::string&, bool) { return {.ratio = 1}; }

}  // namespace hone::tuner
