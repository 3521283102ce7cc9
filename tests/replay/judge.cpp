#include "tests/replay/judge.h"

#include <map>
#include <memory>
#include <string>

#include "compiler/backends/cpu/space/features.h"
#include "tests/replay/recorded_problem.h"
#include "tests/replay/train.h"
#include "tuner/prior.h"

namespace hone::replay {
namespace {

constexpr double far_from_the_best = 1.1;

/// Kinds whose names begin with one word, such as the depthwise ones, count as one.
std::vector<int> folds_of(const Recording& recording, Unseen unseen) {
  std::map<std::string, size_t> kinds;
  std::map<std::string, size_t> earlier;
  std::vector<int> found;
  for (const RecordedTask& task : recording) {
    const std::string kind = task.kind.substr(0, task.kind.find('_'));
    const size_t number = kinds.try_emplace(kind, kinds.size()).first->second +
                          (unseen == Unseen::task ? earlier[task.kind]++ : 0);
    found.push_back(static_cast<int>(number % folds));
  }
  return found;
}

}  // namespace

void replay_fold(const Recording& recording, Unseen unseen, int fold, int seeds, Replays& replays) {
  const std::vector<int> fold_of = folds_of(recording, unseen);
  std::vector<Observations> seen;
  for (size_t i = 0; i < recording.size(); ++i) {
    if (fold_of[i] != fold) seen.push_back(observe(recording[i]));
  }
  const tuner::Prior prior(train_prior(seen), cpu_feature_names());
  for (size_t i = 0; i < recording.size(); ++i) {
    if (fold_of[i] != fold) continue;
    const auto problem = std::make_shared<RecordedProblem>(recording[i]);
    if (problem->slowdown_of(problem->default_candidate()) <= far_from_the_best) continue;
    ++replays.tasks;
    const auto replay = [&](tuner::Strategy strategy, std::vector<double>& trials) {
      for (int seed = 0; seed < seeds; ++seed)
        trials.push_back(trials_needed(problem, strategy, seed, most_trials));
    };
    replay(tuner::Strategy::analytic, replays.analytic);
    replay(tuner::Strategy::model, replays.without_prior);
    problem->set_prior(&prior);
    replay(tuner::Strategy::model, replays.guided);
  }
}

}  // namespace hone::replay
