#pragma once

#include <cstdint>
#include <vector>

#include "tests/replay/recording.h"

namespace hone::replay {

/// What the prior of a replayed task has never seen.
enum class Unseen : uint8_t {
  task,  ///< It has seen other tasks of the kind.
  kind,
};

inline constexpr int folds = 4;
inline constexpr int most_trials = 64;

/// For each search, the trials that it took to come within 3% of the best, or `most_trials`.
struct Replays {
  int tasks = 0;
  std::vector<double> analytic;
  std::vector<double> without_prior;
  std::vector<double> guided;
};

/// Trains a prior on the tasks outside one fold. Then it replays each strategy on the tasks inside
/// whose default is more than 10% from the best, and adds the outcomes to `replays`.
void replay_fold(const Recording& recording, Unseen unseen, int fold, int seeds, Replays& replays);

}  // namespace hone::replay
