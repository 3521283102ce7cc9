#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <sstream>

#include "runtime/base/error.h"
#include "tuner/problem.h"

namespace hone::tuner {

/// A value for each parameter.
using Values = std::vector<int>;

inline Values values_of(const std::string& candidate) {
  std::istringstream words(candidate);
  return {std::istream_iterator<int>(words), {}};
}

/// Stands for a source file with parameters: it has a constraint, and no estimate or features. A
/// candidate is its values, such as "8 2 1".
class Parameters : public Problem {
 public:
  using Constraint = std::function<bool(const Values&)>;

  Parameters(std::vector<Values> lists, Constraint constraint)
      : lists_(std::move(lists)), constraint_(std::move(constraint)), key_{.name = "made-up"} {
    for (const Values& list : lists_) {
      Choice choice{fmt::format("P{}", families_[0].choices.size())};
      for (const int value : list) choice.options.push_back(std::to_string(value));
      families_[0].choices.push_back(choice);
      key_.kernel += fmt::format("{}\n", fmt::join(list, " "));
    }
  }

  const StoredTask& key() const override { return key_; }
  TrialTask trial_task(uint64_t seed) const override {
    return {.kernel = key_.kernel, .seed = seed};
  }
  const std::vector<Family>& families() const override { return families_; }
  bool allows(const Point& point) const override { return constraint_(values_at(point)); }
  std::string reference() const override { return "reference"; }

  std::string candidate_at(const Point& point) const override {
    return fmt::to_string(fmt::join(values_at(point), " "));
  }

  Point nearest_point(const std::string& candidate) const override {
    const Values values = values_of(candidate);
    if (values.size() != lists_.size()) throw InputError("cannot read {}", candidate);
    Point point;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto distance = [&](int value) { return std::abs(value - values[i]); };
      point.options.push_back(std::ranges::min_element(lists_[i], {}, distance) -
                              lists_[i].begin());
    }
    return point;
  }

 private:
  Values values_at(const Point& point) const {
    Values values;
    for (size_t i = 0; i < lists_.size(); ++i) values.push_back(lists_[i][point.options[i]]);
    return values;
  }

  std::vector<Values> lists_;
  Constraint constraint_;
  StoredTask key_;
  std::vector<Family> families_{1};
};

}  // namespace hone::tuner
