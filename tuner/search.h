#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/schedule/space.h"
#include "tuner/cost_model.h"
#include "tuner/coverage.h"
#include "tuner/moves.h"
#include "tuner/strategy.h"

namespace hone {

struct Proposal {
  std::string schedule;
  double predicted = 0;  ///< By the cost model, before the trial; lower is better.
  double analytic = 0;   ///< By the analytic model alone.
};

/// Proposes schedules for one task, each at most once, and is told how they did. First come the
/// default and the suggestions; then the likelier families' best points, and the strategy's own.
class Search {
 public:
  /// `suggestions` are good schedules of similar tasks.
  Search(Space space, const std::vector<Schedule>& suggestions, Strategy strategy, uint64_t seed);

  const std::string& default_schedule() const { return default_schedule_; }

  /// Mostly the best that evolution finds among `effort` new points, with some neighbours of the
  /// fastest schedule and some exploration. Returns none only when it can find nothing new.
  std::vector<Proposal> propose(size_t count, size_t effort, const CostModel& model);

  /// Untried points one step from the fastest schedule. None means that it is a local minimum.
  std::vector<Proposal> descend(size_t count, const CostModel& model);

  /// `ratio` is the time over the default's, or nothing if the trial failed. The schedule need not
  /// have been proposed, and a later word on it replaces an earlier one.
  void tell(const std::string& schedule, std::optional<double> ratio);

  /// At most `most` results to learn from: the fastest, and a spread of the rest.
  std::vector<Observation> observations(size_t most);

 private:
  struct Tried {
    std::optional<double> ratio;
    std::optional<Point> point;  ///< This and `estimate` are filled in when first needed.
    std::optional<Estimate> estimate;
  };
  struct Ranked {
    Point point;
    double predicted = 0;
    double score = 0;  ///< With noise.
  };
  using Result = std::pair<const std::string, Tried>;

  std::vector<Result*> fastest_first();
  std::vector<Point> fastest_points(size_t most);
  const Estimate* estimate_of(const Point& point);
  std::vector<Ranked> rank(const std::vector<Point>& points, const CostModel& model);
  std::vector<Ranked> evolve(size_t effort, const CostModel& model);
  std::vector<Ranked> explore(const CostModel& model);
  Point breed(const std::vector<Point>& parents);
  /// Moves the best untried points of `ranked` to `proposals`, until it holds `count`. Those with
  /// rarely tried options get a head start.
  void take(std::vector<Ranked> ranked, size_t count, std::vector<Proposal>& proposals);
  void take_random(size_t count, const CostModel& model, std::vector<Proposal>& proposals);

  Space space_;
  Strategy strategy_;
  Random random_;
  Coverage coverage_;
  std::string default_schedule_;
  std::vector<Point> family_bests_;
  std::vector<Point> likely_bests_;  ///< Of the families that are worth a trial unasked.
  std::deque<Point> openings_;
  std::vector<Point> population_;
  size_t turn_ = 0;  ///< Counts the proposals after the openings.
  std::map<std::string, Tried> tried_;
  std::set<Point> spent_;  ///< Points known to give a schedule in `tried_`, or an illegal one.
  std::map<Point, Estimate> estimates_;
};

}  // namespace hone
