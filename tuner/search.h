#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/cost_model.h"
#include "tuner/coverage.h"
#include "tuner/moves.h"
#include "tuner/problem.h"
#include "tuner/strategy.h"

namespace hone::tuner {

struct Proposal {
  std::string candidate;
  double predicted = 0;            ///< By the cost model, before the trial; lower is better.
  std::optional<double> analytic;  ///< By the analytic model alone.
};

/// Proposes candidates for one problem, each at most once, and is told how they did. First come the
/// default and the suggestions; then the likelier families' starting points, and the strategy's
/// own. All meet the problem's constraints.
class Search {
 public:
  /// `problem` must outlive it. `suggestions` are good candidates of similar problems.
  Search(const Problem& problem, const std::vector<std::string>& suggestions, Strategy strategy,
         uint64_t seed);

  const std::string& default_candidate() const { return default_candidate_; }

  /// Mostly the best that evolution finds among `effort` new points, with some neighbours of the
  /// fastest candidate and some exploration. Returns none only when it can find nothing new.
  std::vector<Proposal> propose(size_t count, size_t effort, const CostModel& model);

  /// Untried points one step from the fastest candidate. None means that it is a local minimum.
  std::vector<Proposal> descend(size_t count, const CostModel& model);

  /// `ratio` is the time over the default's, or nothing if the trial failed. The candidate need not
  /// have been proposed, and a later word on it replaces an earlier one.
  void tell(const std::string& candidate, std::optional<double> ratio);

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

  void add_suggestion(const std::string& candidate);
  void add_likely_starts();
  std::vector<Result*> fastest_first();
  std::vector<Point> fastest_points(size_t most);
  /// Null for a point that is not allowed, or cannot be built.
  const Estimate* estimate_of(const Point& point);
  std::vector<Ranked> rank(const std::vector<Point>& points, const CostModel& model);
  std::vector<Ranked> evolve(size_t effort, const CostModel& model);
  std::vector<Ranked> explore(const CostModel& model);
  Point breed(const std::vector<Point>& parents);
  /// Moves the best untried points of `ranked` to `proposals`, until it holds `count`. Those with
  /// rarely tried options get a head start.
  void take(std::vector<Ranked> ranked, size_t count, std::vector<Proposal>& proposals);
  void take_random(size_t count, const CostModel& model, std::vector<Proposal>& proposals);

  const Problem* problem_;
  Strategy strategy_;
  Random random_;
  Coverage coverage_;
  std::string default_candidate_;
  std::vector<Point> starts_;
  std::vector<Point> likely_starts_;  ///< Worth a trial before anything is known.
  std::deque<Point> openings_;
  std::vector<Point> population_;
  size_t turn_ = 0;  ///< Counts the proposals after the openings.
  std::map<std::string, Tried> tried_;
  std::set<Point> spent_;  ///< Points known to give a candidate in `tried_`, or an illegal one.
  std::map<Point, Estimate> estimates_;
};

}  // namespace hone::tuner
