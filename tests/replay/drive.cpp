#include "tests/replay/drive.h"

#include <cmath>
#include <deque>
#include <utility>

namespace hone::replay {

std::vector<double> drive(std::shared_ptr<const tuner::Problem> problem,
                          const tuner::TunerOptions& options, const Ratios& ratios, double enough) {
  // The tuner sizes its batches and its effort by this, which is usual for a small kernel.
  constexpr double trial_seconds = 0.03;
  tuner::Tuner tuner({{.problem = std::move(problem)}}, {}, options);
  std::vector<double> trials;
  for (std::deque<tuner::Assignment> out;; out.pop_front()) {
    while (out.size() < 2) {
      std::optional<tuner::Assignment> next = tuner.next(tuner::Tuner::Phase::searching);
      if (!next) break;
      out.push_back(std::move(*next));
    }
    if (out.empty()) return trials;
    const TrialBatch& batch = out.front().batch;
    BatchResult result;
    for (const std::optional<double> ratio : ratios(batch)) {
      const std::string& candidate = batch.candidates.at(result.measurements.size()).schedule;
      result.measurements.push_back(
          {.failure = ratio ? Failure::none : Failure::build_error,
           .samples = std::vector(3, 1e-4 * ratio.value_or(0)),
           .ratio = ratio.value_or(0),
           .confirmed = batch.confirm || candidate == batch.incumbent.schedule});
      if (!batch.confirm && trials.emplace_back(ratio.value_or(INFINITY)) <= enough) return trials;
    }
    tuner.tell(out.front(), result, trial_seconds * static_cast<double>(batch.candidates.size()));
  }
}

}  // namespace hone::replay
