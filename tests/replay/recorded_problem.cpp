#include "tests/replay/recorded_problem.h"

#include <algorithm>
#include <sstream>

#include "runtime/base/hash.h"
#include "tests/replay/drive.h"

namespace hone::replay {
namespace {

constexpr double near_the_best = 1.03;

/// What a schedule says, as sorted hashes: each word of each stage, and each word less its number
/// together with the one before, which gives the order of the loops.
std::vector<size_t> traits_of(const std::string& schedule) {
  std::vector<size_t> traits;
  std::istringstream words(schedule);
  std::string stage;
  std::string before;
  for (std::string word; words >> word;) {
    if (word.ends_with(',')) word.pop_back();
    if (before == "stage") stage = word;
    const std::string bare = word.substr(0, word.find('/'));
    traits.push_back(content_hash(stage + " " + word).low);
    traits.push_back(content_hash(stage + " " + before + " " + bare).low);
    before = bare;
  }
  std::ranges::sort(traits);
  return traits;
}

size_t count_unshared(const std::vector<size_t>& first, const std::vector<size_t>& second) {
  size_t shared = 0;
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    const size_t least = std::min(*a, *b);
    shared += *a == *b ? 1 : 0;
    a += *a == least ? 1 : 0;
    b += *b == least ? 1 : 0;
  }
  return first.size() + second.size() - 2 * shared;
}

}  // namespace

RecordedProblem::RecordedProblem(const RecordedTask& task) : real_(task.key) {
  const double best = task.best_ratio();
  for (const auto& [schedule, ratio] : task.ratios) {
    recorded_.push_back(
        {schedule, ratio / best, real_.estimate_candidate(schedule), traits_of(schedule)});
  }
}

const RecordedProblem::Recorded& RecordedProblem::recorded_at(const tuner::Point& point) const {
  const Recorded*& nearest = nearest_[point];
  if (nearest != nullptr) return *nearest;
  const std::string schedule = in_one_line(real_.candidate_at(point));
  const std::vector<size_t> traits = traits_of(schedule);
  size_t least = SIZE_MAX;
  for (const Recorded& each : recorded_) {
    const size_t distance = each.schedule == schedule ? 0 : 1 + count_unshared(each.traits, traits);
    if (distance < least) nearest = &each;
    least = std::min(least, distance);
  }
  return *nearest;
}

std::string RecordedProblem::candidate_at(const tuner::Point& point) const {
  return recorded_at(point).schedule;
}

tuner::Point RecordedProblem::nearest_point(const std::string& candidate) const {
  return real_.nearest_point(candidate);
}

tuner::Estimate RecordedProblem::estimate(const tuner::Point& point) const {
  return recorded_at(point).estimate;
}

double RecordedProblem::slowdown_of(const std::string& candidate) const {
  return std::ranges::find(recorded_, candidate, &Recorded::schedule)->slowdown;
}

int trials_needed(const std::shared_ptr<const RecordedProblem>& problem, tuner::Strategy strategy,
                  uint64_t seed, int most) {
  const double usual = problem->slowdown_of(problem->default_candidate());
  const auto ratios = [&](const TrialBatch& batch) {
    std::vector<std::optional<double>> found;
    for (const TrialCode& candidate : batch.candidates)
      found.emplace_back(problem->slowdown_of(candidate.schedule) / usual);
    return found;
  };
  const double enough = near_the_best / usual;
  const std::vector<double> trials = drive(problem, {strategy, seed, most}, ratios, enough);
  return trials.back() <= enough ? static_cast<int>(trials.size()) : most;
}

}  // namespace hone::replay
