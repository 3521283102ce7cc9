#pragma once

#include <cmath>
#include <cstddef>

namespace hone {

/// How many of `count` sorted values can be dropped from each end while the rest still hold the
/// true median with probability 0.95. The number below the median is binomial.
inline size_t outside_interval(size_t count) {
  double exactly = std::pow(0.5, count);
  double at_most = exactly;
  for (size_t dropped = 0;; ++dropped) {
    exactly *= static_cast<double>(count - dropped) / static_cast<double>(dropped + 1);
    at_most += exactly;
    if (at_most > 0.025) return dropped;
  }
}

}  // namespace hone
