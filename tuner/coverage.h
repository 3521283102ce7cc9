#pragma once

#include <span>
#include <vector>

#include "tuner/problem.h"

namespace hone::tuner {

/// How often each option of a space has been tried. A model knows nothing of an option that it has
/// never seen, so a point that holds one is worth more than its prediction says.
class Coverage {
 public:
  /// Families share the count of an option wherever it has the same name in both.
  explicit Coverage(std::span<const Family> families);

  void add(const Point& point);

  /// 1 if some option of the point has never been tried, and less the more its rarest has. Two new
  /// options count as one, since a trial could not tell their effects apart.
  double novelty(const Point& point) const;

 private:
  std::vector<std::vector<std::vector<size_t>>> slots_;  ///< By family, choice and option.
  std::vector<int> uses_;                                ///< By slot.
};

}  // namespace hone::tuner
