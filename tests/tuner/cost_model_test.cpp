#include "tuner/cost_model.h"

#include <gtest/gtest.h>

#include <cmath>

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
