#include "session/problems/kernel/kernel_problem.h"

#include <gmock/gmock.h>

#include <set>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "session/problems/kinds.h"
#include "tests/tuner/simulation.h"

namespace hone::tuner {
namespace {

const Target target{
    "x86_64-linux-gnu", "haswell", {"avx", "avx2", "fma"}, 32 << 10, 1 << 20, 8 << 20, 1};

Kernel product(int64_t size) {
  const Kernel kernel = parse_kernel(R"(
    kernel k(x: f32[n, n], const w: f32[n, n]) -> (y: f32[n, n]) {
      y[i < n, j < n] = sum(x[i, r] * w[r, j] for r < n)
    })");
  return canonicalize(bind_sizes(kernel, {{"n", size}})).kernel;
}

TuningTask matmul(int64_t size) {
  return {problem_of({.kernel = canonical_text(product(size)), .target = target})};
}

std::string default_of(const TuningTask& task) {
  return to_text(default_schedule(parse_kernel(task.problem->key().kernel), target));
}

TEST(KernelProblem, MakesExactlyTheTrialsAskedForStartingFromTheDefault) {
  for (const Strategy strategy : {Strategy::model, Strategy::analytic, Strategy::random}) {
    const Simulation run({matmul(96)}, {.strategy = strategy, .trials = 37}, level);
    EXPECT_EQ(run.tried.size(), 37U);
    EXPECT_EQ(std::set(run.tried.begin(), run.tried.end()).size(), 37U);
    EXPECT_EQ(run.tried.front(), default_of(matmul(96)));
  }
}

TEST(KernelProblem, ARerunRepeatsNoTrial) {
  const Simulation first({matmul(96)}, {.trials = 20}, level);
  TuningTask task = matmul(96);
  task.earlier = first.stored;

  task.earlier[2].measurement = {.failure = Failure::wrong_result};
  std::vector<std::string> repeated;
  for (const std::string& schedule : Simulation({task}, {.trials = 20}, level).tried) {
    if (std::count(first.tried.begin(), first.tried.end(), schedule) > 0)
      repeated.push_back(schedule);
  }
  EXPECT_THAT(repeated, testing::IsEmpty());
}

TEST(KernelProblem, EndsByItselfWhenNothingGetsFaster) {
  const Simulation run({matmul(96)}, {.strategy = Strategy::analytic}, level);
  EXPECT_TRUE(run.tuner.tasks()[0].has_converged());
}

TEST(KernelProblem, SoonTriesAnOptionThatTheAnalyticModelDislikes) {
  const TuningTask task = matmul(192);
  ASSERT_THAT(default_of(task), testing::Not(testing::HasSubstr("prefetch")));
  const Simulation run({task}, {.trials = 24}, [&](const std::string& schedule, bool) {
    return Measurement{.ratio = schedule.find("prefetch") == std::string::npos ? 1 : 0.8};
  });
  EXPECT_EQ(run.leader().ratio, 0.8);
}

TEST(KernelProblem, GoesOnWhenTheDefaultIsWrong) {
  const std::string wrong = default_of(matmul(96));
  const Simulation run({matmul(96)}, {.trials = 20}, [&](const std::string& schedule, bool) {
    return schedule == wrong ? Measurement{.failure = Failure::wrong_result}
                             : Measurement{.ratio = 0.5};
  });
  EXPECT_EQ(run.leader().ratio, 0.5);
  EXPECT_EQ(std::count(run.tried.begin(), run.tried.end(), wrong), 1);
}

TEST(KernelProblem, RefusesTextThatItCannotRead) {
  EXPECT_THROW(problem_of({.kernel = "from another version", .target = target}), InputError);
  EXPECT_THROW(matmul(96).problem->estimate_candidate("stage none inlined"), InputError);
}

}  // namespace
}  // namespace hone::tuner
