#include "tuner/cost_model.h"

#include <gtest/gtest.h>

#include <cmath>

#include "runtime/base/error.h"
#include "tuner/prior.h"

namespace hone::tuner {
namespace {

TEST(CostModel, LearnsWhatTheAnalyticModelMisses) {
  // The second feature doubles the time, on two tasks whose estimates are far apart.
  std::vector<std::vector<Observation>> tasks(2);
  for (int i = 0; i < 80; ++i) {
    const auto hidden = static_cast<float>(i / 2 % 2);
    const double known = 1 + i / 100.0;
    tasks[i % 2].push_back({{known * (i % 2 == 0 ? 1e-3 : 1), {static_cast<float>(i % 7), hidden}},
                            known * (1 + hidden)});
  }
  const Estimate looks_fast{1.2, {3, 1}};
  const Estimate is_fast{1.5, {3, 0}};
  const std::vector<const Estimate*> unseen{&looks_fast, &is_fast};
  CostModel model;
  EXPECT_LT(model.predict(unseen)[0], model.predict(unseen)[1]);
  model.train(tasks);
  EXPECT_NEAR(std::exp(model.predict(unseen)[0] - model.predict(unseen)[1]), 2.4 / 1.5, 0.1);
}

TEST(CostModel, StartsFromThePriorAndLearnsWhatThatMisses) {
  const std::vector<std::string> names{"spills", "code"};
  const Prior prior("spills<0.5 -0.25 code<10 0.5 1\n0.125", names);
  EXPECT_DOUBLE_EQ(prior.correction(std::vector{0.F, 20.F}), -0.125);
  EXPECT_DOUBLE_EQ(prior.correction(std::vector{1.F, 5.F}), 0.625);
  EXPECT_DOUBLE_EQ(prior.correction(std::vector{1.F, 10.F}), 1.125);

  const Estimate clean{1, {0, 5}};
  const Estimate spilling{1, {1, 5}};
  CostModel model(&prior);
  const auto gap = [&] {
    const std::vector<double> scores = model.predict(std::vector{&clean, &spilling});
    return scores[1] - scores[0];
  };
  EXPECT_DOUBLE_EQ(gap(), 0.75);
  std::vector<std::vector<Observation>> tasks{std::vector<Observation>(40, {clean, 1})};
  tasks[0].insert(tasks[0].end(), 40, {spilling, 1});
  model.train(tasks);
  EXPECT_NEAR(gap(), 0, 0.1);
}

TEST(CostModel, APriorMustBeWholeAndTestKnownFeatures) {
  const std::vector<std::string> names{"spills"};
  EXPECT_THROW(Prior("code<1 0 0", names), InputError);
  EXPECT_THROW(Prior("spills<1 0", names), InputError);
  EXPECT_THROW(Prior("spills<x 0 0", names), InputError);
}

TEST(CostModel, AnUpdateAddsNewLessonsToTheOld) {
  // Each of two features doubles the time, but the second is seen only after training.
  std::vector<std::vector<Observation>> tasks(1);
  const auto observe = [&](float first, float second) {
    tasks[0].insert(tasks[0].end(), 40, {{1, {first, second}}, (1.0 + first) * (1.0 + second)});
  };
  CostModel model;
  const auto slowdown = [&](float first, float second) {
    const Estimate neither{1, {0, 0}};
    const Estimate asked{1, {first, second}};
    const std::vector<double> scores = model.predict(std::vector{&neither, &asked});
    return std::exp(scores[1] - scores[0]);
  };
  observe(0, 0);
  observe(1, 0);
  model.train(tasks);
  EXPECT_NEAR(slowdown(0, 1), 1, 0.01);
  observe(0, 1);
  model.update(tasks);
  EXPECT_NEAR(slowdown(1, 0), 2, 0.15);
  EXPECT_NEAR(slowdown(0, 1), 2, 0.15);
}

}  // namespace
}  // namespace hone::tuner
