#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "database/records.h"
#include "rpc/trial.h"

namespace hone::tuner {

class Prior;

/// One decision. Where options have a natural order, list them in it: the search takes neighbours
/// in the list to be alike.
struct Choice {
  std::string name;
  std::vector<std::string> options;
};

/// A set of choices that are made together. A problem needs several only if one decision changes
/// which others exist.
struct Family {
  std::vector<Choice> choices;
};

struct Point {
  size_t family = 0;
  std::vector<size_t> options;  ///< An index for each of the family's choices.

  auto operator<=>(const Point&) const = default;
};

/// What is known of a candidate without a trial.
struct Estimate {
  std::optional<double> seconds;  ///< By an analytic model, if the problem has one.
  std::vector<float> features;    ///< For the cost model. NaN stands for one that does not apply.

  /// 0 where there is no time.
  double log_seconds() const;
};

/// Something to tune. Each point of its space that meets its constraints gives a candidate: a text
/// that runners build and the database stores. Use an object from one thread at a time.
class Problem {
 public:
  virtual ~Problem() = default;

  /// What its records are stored under.
  virtual const StoredTask& key() const = 0;

  /// What a runner builds candidates from, and the tensors that it runs them on.
  virtual TrialTask trial_task(uint64_t seed) const = 0;

  /// At least one, and no choice without an option.
  virtual const std::vector<Family>& families() const = 0;

  /// Two points may give the same candidate. Equal candidates must have equal text.
  virtual std::string candidate_at(const Point& point) const = 0;

  /// The point whose candidate is most like this one, which may come from a similar problem.
  /// Throws `InputError` if it cannot read the text.
  virtual Point nearest_point(const std::string& candidate) const = 0;

  /// The candidate whose results all others are checked against. It need not be in the space.
  virtual std::string reference() const = 0;

  // The rest is optional.

  /// Whether the point meets the constraints. The search asks this very often.
  virtual bool allows(const Point&) const { return true; }

  /// Whether the reference may stand in for a default that fails, and so may even win.
  virtual bool is_reference_a_candidate() const { return true; }

  /// One for each family, the likeliest first. The first gives the default candidate, which all
  /// times are relative to. Unless overridden, each takes the first option of every choice.
  virtual std::vector<Point> starting_points() const;

  /// Unless overridden, there is no time, and the features are the point's family and options.
  /// Throws `InputError` if it finds that the candidate cannot be built.
  virtual Estimate estimate(const Point& point) const;

  /// The same for a stored candidate, which need not be in the space.
  virtual Estimate estimate_candidate(const std::string& candidate) const;

  /// Problems that give the same name have features of the same meaning, and train one cost model
  /// together. Unless overridden, no other problem has its name.
  virtual std::string feature_set() const { return task_key(key()); }

  /// What its feature set's cost model starts from, if anything. It outlives the tuner.
  virtual const Prior* prior() const { return nullptr; }

  /// Throws `InputError` if its point breaks the constraints.
  std::string default_candidate() const;
};

}  // namespace hone::tuner
