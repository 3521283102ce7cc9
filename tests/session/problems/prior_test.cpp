#include <gtest/gtest.h>

#include <filesystem>
#include <numeric>

#include "compiler/emit/llvm/described_target.h"
#include "session/problems/kernel/kernel_problem.h"
#include "tests/replay/judge.h"
#include "tests/replay/train.h"

namespace hone::replay {
namespace {

double total(const std::vector<double>& trials) {
  return std::accumulate(trials.begin(), trials.end(), 0.0);
}

// After a change to the estimate or the features, run `python -m bench.train_prior`.
TEST(Prior, StillFitsTheErrorsOfTheAnalyticModel) {
  const Recording recording = read_recording(RECORDINGS "/searched/znver5.json.gz");
  std::vector<Observations> tasks;
  for (const RecordedTask& task : recording) tasks.push_back(observe(task));
  EXPECT_LT(error_left(*KernelProblem(recording[0].key).prior(), tasks), 0.3);
}

TEST(Prior, ShortensReplayedSearchesOfTasksThatItHasNotSeen) {
  Replays replays;
  replay_fold(read_recording(RECORDINGS "/searched/znver5.json.gz"), Unseen::task, 0, 2, replays);
  ASSERT_GE(replays.tasks, 8);
  EXPECT_LT(total(replays.guided), 0.85 * total(replays.without_prior));
  EXPECT_LT(total(replays.guided), 0.7 * total(replays.analytic));
}

TEST(Prior, AGpuHasNone) {
  const StoredTask key{.kernel = "kernel k(x: f32[8]) -> (y: f32[8]) { y[i] = x[i] }",
                       .target = described_target("x86_64-linux-gnu", "sm_80")};
  EXPECT_EQ(KernelProblem(key).prior(), nullptr);
}

}  // namespace
}  // namespace hone::replay
