#include "tuner/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hone {
namespace {

constexpr size_t most_opening_families = 12;
/// A family whose best point is predicted to be this much slower is left to exploration.
constexpr double unlikely_slowdown = 1.5;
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

Search::Search(Space space, const std::vector<Schedule>& suggestions, Strategy strategy,
               uint64_t seed)
    : space_(std::move(space)),
      strategy_(strategy),
      random_(seed),
      coverage_(space_.families()),
      family_bests_(space_.best_points()) {
  default_schedule_ = to_text(space_.schedule_at(family_bests_.front()));
  openings_.push_back(family_bests_.front());
  if (strategy == Strategy::random) return;
  for (const Schedule& schedule : suggestions) openings_.push_back(space_.nearest_point(schedule));
  const auto seconds_of = [&](const Point& point) { return estimate_of(point)->seconds; };
  for (size_t i = 1; i < std::min(family_bests_.size(), most_opening_families); ++i) {
    if (seconds_of(family_bests_[i]) > unlikely_slowdown * seconds_of(family_bests_[0])) break;
    likely_bests_.push_back(family_bests_[i]);
  }
  population_ = family_bests_;
}

std::vector<Proposal> Search::propose(size_t count, size_t effort, const CostModel& model) {
  if (estimates_.size() > most_cached_estimates) estimates_.clear();
  std::vector<Proposal> proposals;
  for (; !openings_.empty() && proposals.size() < count; openings_.pop_front()) {
    take(rank({openings_.front()}, model), count, proposals);
  }
  // With results to build on, half of the batch is left for that.
  const size_t room = count - proposals.size();
  take(rank(likely_bests_, model), fastest_first().empty() ? count : count - room / 2, proposals);
  if (strategy_ != Strategy::random && proposals.size() < count) {
    size_t nearby = 0;
    for (size_t rest = count - proposals.size(); rest > 0; --rest) {
      const size_t dice = turn_++ * 3 % 10;  // Each of the ten comes up, with no long runs.
      if (dice < neighbours_in_ten) ++nearby;
      if (dice == 9) take(explore(model), proposals.size() + 1, proposals);
    }
    for (const Point& fastest : fastest_points(1)) {
      take(rank(neighbours(space_.families(), fastest, neighbours_reach), model),
           proposals.size() + nearby, proposals);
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
    take(rank(neighbours(space_.families(), fastest, 1), model), count, proposals);
  }
  return proposals;
}

void Search::tell(const std::string& schedule, std::optional<double> ratio) {
  tried_[schedule].ratio = ratio;
}

std::vector<Observation> Search::observations(size_t most) {
  const std::vector<Result*> results = fastest_first();
  const size_t count = std::min(most, results.size());
  const size_t head = count / 2;
  std::vector<Observation> found;
  for (size_t i = 0; i < count; ++i) {
    const size_t place =
        i < head ? i : head + (i - head) * (results.size() - head) / (count - head);
    auto& [schedule, tried] = *results[place];
    try {
      if (!tried.estimate) tried.estimate = space_.estimate(parse_schedule(schedule));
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
    auto& [schedule, tried] = *result;
    try {
      if (!tried.point) tried.point = space_.nearest_point(parse_schedule(schedule));
      points.push_back(*tried.point);
    } catch (const InputError&) {  // Another version stored it.
      tried.ratio.reset();
    }
  }
  return points;
}

const Estimate* Search::estimate_of(const Point& point) {
  if (const auto known = estimates_.find(point); known != estimates_.end()) return &known->second;
  try {
    return &estimates_.emplace(point, space_.estimate(space_.schedule_at(point))).first->second;
  } catch (const IllegalSchedule&) {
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
  const std::vector<Family>& families = space_.families();
  // The lower of two draws favours the front of the list.
  const auto parent = [&] {
    const size_t first = pick(parents.size(), random_);
    return parents[std::min(first, pick(parents.size(), random_))];
  };
  const Point first = parent();
  const size_t dice = pick(10, random_);
  if (dice == 0)
    return translate(families, first, family_bests_[pick(family_bests_.size(), random_)]);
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
    if (parents.empty()) parents = family_bests_;
    for (size_t i = 0; i < effort / generations; ++i) population_.push_back(breed(parents));
    ranked = rank(population_, model);
    population_.clear();
    for (size_t i = 0; i < std::min(ranked.size(), population_size); ++i) {
      population_.push_back(ranked[i].point);
    }
  }
  return ranked;
}

/// Looks where evolution does not: in any one family, near its best point and anywhere.
std::vector<Search::Ranked> Search::explore(const CostModel& model) {
  const Point& start = family_bests_[pick(family_bests_.size(), random_)];
  std::vector<Point> points;
  for (int i = 0; i < 8; ++i) {
    points.push_back(random_point_in(space_.families(), start.family, random_));
    points.push_back(cross(space_.families(), start, points.back(), random_));
  }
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
    const auto [entry, is_new] = tried_.try_emplace(to_text(space_.schedule_at(point)));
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
    take(rank({random_point(space_.families(), random_)}, model), count, proposals);
    misses = proposals.size() == before ? misses + 1 : 0;
  }
}

}  // namespace hone
