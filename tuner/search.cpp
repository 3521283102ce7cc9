#include "tuner/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tuner/constraints.h"

namespace hone::tuner {
namespace {

constexpr size_t most_opening_families = 12;
/// A family whose starting point is predicted to be this much slower is left to exploration.
constexpr double unlikely_slowdown = 1.5;
/// With no analytic model, nothing says that the default is near the best. Random points show the
/// cost model the rest of the space.
constexpr size_t blind_samples = 8;
constexpr size_t population_size = 96;
constexpr size_t parents_of_each_kind = 12;
constexpr size_t generations = 3;
constexpr size_t most_cached_estimates = 3000;
/// Trees score whole regions alike. A little noise spreads a batch over such a region.
constexpr double score_noise = 0.01;
/// About how far the models misjudge an option that was never tried, as a share of the time.
constexpr double novelty_bonus = 0.06;
/// Of ten proposals. One more explores, and evolution makes the rest.
constexpr size_t neighbours_in_ten = 4;
constexpr size_t neighbours_reach = 8;

}  // namespace

Search::Search(const Problem& problem, const std::vector<std::string>& suggestions,
               Strategy strategy, uint64_t seed)
    : problem_(&problem),
      strategy_(strategy),
      random_(seed),
      coverage_(problem.families()),
      default_candidate_(problem.default_candidate()),
      starts_(problem.starting_points()),
      openings_{starts_.front()} {
  if (strategy == Strategy::random) return;
  for (const std::string& candidate : suggestions) add_suggestion(candidate);
  add_likely_starts();
  population_ = starts_;
}

void Search::add_suggestion(const std::string& candidate) try {
  if (const std::optional<Point> point = repair(*problem_, problem_->nearest_point(candidate)))
    openings_.push_back(*point);
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch): another version stored it.
}

void Search::add_likely_starts() {
  const auto seconds_of = [&](const Point& point) {
    const Estimate* estimate = estimate_of(point);
    return estimate != nullptr ? estimate->seconds : std::nullopt;
  };
  const std::optional<double> usual = seconds_of(starts_.front());
  for (size_t i = 1; i < std::min(starts_.size(), most_opening_families); ++i) {
    if (usual && seconds_of(starts_[i]) > unlikely_slowdown * *usual) break;
    if (const std::optional<Point> point = repair(*problem_, starts_[i]))
      likely_starts_.push_back(*point);
  }
  for (size_t i = 0; !usual && i < blind_samples; ++i) {
    if (const std::optional<Point> point = random_allowed_point(*problem_, random_))
      likely_starts_.push_back(*point);
  }
}

std::vector<Proposal> Search::propose(size_t count, size_t effort, const CostModel& model) {
  if (estimates_.size() > most_cached_estimates) estimates_.clear();
  std::vector<Proposal> proposals;
  for (; !openings_.empty() && proposals.size() < count; openings_.pop_front()) {
    take(rank({openings_.front()}, model), count, proposals);
  }
  // With results to build on, half of the batch is left for that.
  const size_t room = count - proposals.size();
  take(rank(likely_starts_, model), fastest_first().empty() ? count : count - room / 2, proposals);
  if (strategy_ != Strategy::random && proposals.size() < count) {
    size_t nearby = 0;
    for (size_t rest = count - proposals.size(); rest > 0; --rest) {
      const size_t dice = turn_++ * 3 % 10;  // Each of the ten comes up, with no long runs.
      if (dice < neighbours_in_ten) ++nearby;
      if (dice == 9) take(explore(model), proposals.size() + 1, proposals);
    }
    for (const Point& fastest : fastest_points(1)) {
      take(rank(neighbours(*problem_, fastest, neighbours_reach), model), proposals.size() + nearby,
           proposals);
    }
    take(evolve(effort, model), count, proposals);
  }
  take_random(count, model, proposals);
  return proposals;
}

std::vector<Proposal> Search::descend(size_t count, const CostModel& model) {
  std::vector<Proposal> proposals;
  if (strategy_ == Strategy::random) return proposals;
  for (const Point& fastest : fastest_points(1)) {
    take(rank(neighbours(*problem_, fastest, 1), model), count, proposals);
  }
  return proposals;
}

void Search::tell(const std::string& candidate, std::optional<double> ratio) {
  tried_[candidate].ratio = ratio;
}

std::vector<Observation> Search::observations(size_t most) {
  const std::vector<Result*> results = fastest_first();
  const size_t count = std::min(most, results.size());
  const size_t head = count / 2;
  std::vector<Observation> found;
  for (size_t i = 0; i < count; ++i) {
    const size_t index =
        i < head ? i : head + (i - head) * (results.size() - head) / (count - head);
    auto& [candidate, tried] = *results[index];
    try {
      if (!tried.estimate) tried.estimate = problem_->estimate_candidate(candidate);
      found.push_back({*tried.estimate, *tried.ratio});
    } catch (const InputError&) {  // Another version stored it.
      tried.ratio.reset();
    }
  }
  return found;
}

std::vector<Search::Result*> Search::fastest_first() {
  std::vector<Result*> results;
  for (Result& result : tried_) {
    if (result.second.ratio) results.push_back(&result);
  }
  std::stable_sort(results.begin(), results.end(), [](const Result* a, const Result* b) {
    return a->second.ratio < b->second.ratio;
  });
  return results;
}

std::vector<Point> Search::fastest_points(size_t most) {
  std::vector<Point> points;
  for (Result* result : fastest_first()) {
    if (points.size() == most) break;
    auto& [candidate, tried] = *result;
    try {
      if (!tried.point) tried.point = problem_->nearest_point(candidate);
      points.push_back(*tried.point);
    } catch (const InputError&) {  // Another version stored it.
      tried.ratio.reset();
    }
  }
  return points;
}

const Estimate* Search::estimate_of(const Point& point) {
  if (const auto known = estimates_.find(point); known != estimates_.end()) return &known->second;
  if (!problem_->allows(point)) return nullptr;
  try {
    return &estimates_.emplace(point, problem_->estimate(point)).first->second;
  } catch (const InputError&) {
    spent_.insert(point);
    return nullptr;
  }
}

std::vector<Search::Ranked> Search::rank(const std::vector<Point>& points, const CostModel& model) {
  std::vector<Ranked> ranked;
  std::vector<const Estimate*> estimates;
  for (const Point& point : std::set<Point>(points.begin(), points.end())) {
    const Estimate* estimate = spent_.contains(point) ? nullptr : estimate_of(point);
    if (estimate == nullptr) continue;
    ranked.push_back({point});
    estimates.push_back(estimate);
  }
  const std::vector<double> scores = model.predict(estimates);
  std::normal_distribution<double> noise(0, score_noise);
  for (size_t i = 0; i < ranked.size(); ++i) {
    ranked[i].predicted = scores[i];
    ranked[i].score = scores[i] + noise(random_);
  }
  std::sort(ranked.begin(), ranked.end(),
            [](const Ranked& a, const Ranked& b) { return a.score < b.score; });
  return ranked;
}

Point Search::breed(const std::vector<Point>& parents) {
  const std::vector<Family>& families = problem_->families();
  // The lower of two draws favours the front of the list.
  const auto parent = [&] {
    const size_t first = pick(parents.size(), random_);
    return parents[std::min(first, pick(parents.size(), random_))];
  };
  const Point first = parent();
  const size_t dice = pick(10, random_);
  if (dice == 0) return translate(families, first, starts_[pick(starts_.size(), random_)]);
  if (dice <= 2) return cross(families, first, parent(), random_);
  return mutate(families, first, random_);
}

std::vector<Search::Ranked> Search::evolve(size_t effort, const CostModel& model) {
  const std::vector<Point> measured = fastest_points(parents_of_each_kind);
  std::vector<Ranked> ranked;
  for (size_t generation = 0; generation < generations; ++generation) {
    std::vector<Point> parents;
    for (size_t i = 0; i < parents_of_each_kind; ++i) {
      if (i < measured.size()) parents.push_back(measured[i]);
      if (i < population_.size()) parents.push_back(population_[i]);
    }
    if (parents.empty()) parents = starts_;
    for (size_t i = 0; i < effort / generations; ++i) {
      if (std::optional<Point> child = repair(*problem_, breed(parents)))
        population_.push_back(std::move(*child));
    }
    ranked = rank(population_, model);
    population_.clear();
    for (size_t i = 0; i < std::min(ranked.size(), population_size); ++i) {
      population_.push_back(ranked[i].point);
    }
  }
  return ranked;
}

/// Looks where evolution does not: in any one family, near its starting point and anywhere.
std::vector<Search::Ranked> Search::explore(const CostModel& model) {
  const Point& start = starts_[pick(starts_.size(), random_)];
  std::vector<Point> points;
  for (int i = 0; i < 8; ++i) {
    points.push_back(random_point_in(problem_->families(), start.family, random_));
    points.push_back(cross(problem_->families(), start, points.back(), random_));
  }
  for (Point& point : points) point = repair(*problem_, point).value_or(point);
  return rank(points, model);
}

void Search::take(std::vector<Ranked> ranked, size_t count, std::vector<Proposal>& proposals) {
  const auto hope = [&](const Ranked& each) {
    return each.score - novelty_bonus * coverage_.novelty(each.point);
  };
  while (proposals.size() < count && !ranked.empty()) {
    const auto best = std::ranges::min_element(ranked, {}, hope);
    const auto [point, predicted, score] = std::move(*best);
    ranked.erase(best);
    spent_.insert(point);
    const auto [entry, is_new] = tried_.try_emplace(problem_->candidate_at(point));
    if (!is_new) continue;
    coverage_.add(point);
    const Estimate& estimate = estimates_.at(point);
    entry->second = {.point = point, .estimate = estimate};
    proposals.push_back({entry->first, predicted, estimate.seconds});
  }
}

void Search::take_random(size_t count, const CostModel& model, std::vector<Proposal>& proposals) {
  // When this many draws in a row give nothing new, next to nothing is left.
  for (int misses = 0; proposals.size() < count && misses < 500;) {
    const size_t before = proposals.size();
    if (const std::optional<Point> point = random_allowed_point(*problem_, random_))
      take(rank({*point}, model), count, proposals);
    misses = proposals.size() == before ? misses + 1 : 0;
  }
}

}  // namespace hone::tuner
