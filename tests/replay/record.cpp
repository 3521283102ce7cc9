#include "tests/replay/record.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "runtime/base/error.h"
#include "session/problems/kernel/kernel_problem.h"
#include "tests/replay/drive.h"

namespace hone::replay {
namespace {

/// A schedule that seems to gain more than noise would, and to be near the best, is timed again at
/// length.
constexpr double clear_gain = 0.95;
constexpr double close_call = 1.06;
constexpr int leaders = 4;

template <size_t count>
using Searches = std::array<tuner::TunerOptions, count>;

constexpr Searches<2> first_look{
    {{tuner::Strategy::random, 101, 12}, {tuner::Strategy::model, 102, 28}}};
/// For a task with much to gain, which is the kind that tells searches apart.
constexpr Searches<2> long_look{
    {{tuner::Strategy::analytic, 103, 48}, {tuner::Strategy::model, 104, 44}}};
constexpr double much_to_gain = 1.07;
constexpr Searches<1> wide_look{{{tuner::Strategy::random, 100, 40}}};

class Recorder {
 public:
  /// Every schedule is timed against one, so that no error builds up along a chain of leaders.
  Recorder(RecordedTask& task, TrialRunner& runner)
      : task_(task), runner_(runner), problem_(std::make_shared<KernelProblem>(task.key)) {
    if (task.ratios.empty()) task.ratios[in_one_line(problem_->default_candidate())] = 1;
    const auto [baseline, ratio] = *std::ranges::min_element(
        task.ratios, {}, [](const auto& each) { return std::abs(each.second - 1); });
    empty_ = {.task = problem_->trial_task(0),
              .plain = {problem_->reference()},
              .incumbent = {baseline},
              .incumbent_ratio = ratio};
  }

  void run(std::span<const tuner::TunerOptions> searches) {
    for (const tuner::TunerOptions& search : searches)
      drive(problem_, search, [&](const TrialBatch& batch) { return ratios_of(batch); });
  }

  double default_ratio() const { return ratio_of({problem_->default_candidate()}).value(); }

  /// The least of many timings is a lucky one, so each of the fastest gets the median of three.
  void settle_leaders() {
    for (std::set<std::string> settled;;) {
      std::multimap<double, std::string> fastest;
      for (const auto& [schedule, ratio] : task_.ratios) fastest.emplace(ratio, schedule);
      TrialBatch batch = empty_;
      batch.confirm = true;
      for (const auto& [ratio, schedule] : fastest | std::views::take(leaders)) {
        if (settled.insert(schedule).second) batch.candidates.push_back({schedule});
      }
      if (batch.candidates.empty()) return;
      const std::map<std::string, double> first = task_.ratios;
      time(batch);
      const std::map<std::string, double> second = task_.ratios;
      time(batch);
      for (auto& [schedule, third] : task_.ratios)
        third = median({first.at(schedule), second.at(schedule), third});
    }
  }

 private:
  std::vector<std::optional<double>> ratios_of(const TrialBatch& asked) {
    TrialBatch batch = empty_;
    for (const TrialCode& candidate : asked.candidates) {
      if (!ratio_of(candidate)) batch.candidates.push_back(candidate);
    }
    time(batch);
    std::erase_if(batch.candidates, [&](const TrialCode& candidate) {
      return ratio_of(candidate).value_or(INFINITY) >
             std::min(clear_gain * empty_.incumbent_ratio, close_call * task_.best_ratio());
    });
    batch.confirm = true;
    time(batch);
    std::vector<std::optional<double>> ratios;
    for (const TrialCode& candidate : asked.candidates) ratios.push_back(ratio_of(candidate));
    return ratios;
  }

  std::optional<double> ratio_of(const TrialCode& candidate) const {
    const auto found = task_.ratios.find(in_one_line(candidate.schedule));
    return found == task_.ratios.end() ? std::nullopt : std::optional(found->second);
  }

  void time(const TrialBatch& batch) {
    if (batch.candidates.empty()) return;
    const BatchResult result = runner_.run(batch);
    if (!result.problem.empty()) throw Error("{}: {}", task_.key.name, result.problem);
    for (size_t i = 0; i < batch.candidates.size(); ++i) {
      const Measurement& measurement = result.measurements[i];
      const std::string schedule = in_one_line(batch.candidates[i].schedule);
      if (measurement.failure == Failure::none) {
        task_.ratios[schedule] = measurement.ratio;
      } else {
        fmt::print(stderr, "{}: {} ({}) for {}\n", task_.key.name, to_string(measurement.failure),
                   measurement.detail, schedule);
      }
    }
  }

  RecordedTask& task_;
  TrialRunner& runner_;
  std::shared_ptr<const KernelProblem> problem_;
  TrialBatch empty_;
};

}  // namespace

void record_searches(RecordedTask& task, TrialRunner& runner) {
  Recorder recorder(task, runner);
  recorder.run(first_look);
  if (recorder.default_ratio() < much_to_gain * task.best_ratio()) return;
  recorder.run(long_look);
  recorder.settle_leaders();
}

void record_at_random(RecordedTask& task, TrialRunner& runner) {
  Recorder(task, runner).run(wide_look);
}

}  // namespace hone::replay
