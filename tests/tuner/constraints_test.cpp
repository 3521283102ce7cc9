#include "tuner/constraints.h"

#include <gmock/gmock.h>

#include "tests/tuner/parameters.h"

namespace hone::tuner {
namespace {

using testing::UnorderedElementsAre;

std::vector<std::string> next_to(const Problem& problem, const std::string& candidate) {
  std::vector<std::string> found;
  for (const Point& point : neighbours(problem, problem.nearest_point(candidate), 1))
    found.push_back(problem.candidate_at(point));
  return found;
}

TEST(Neighbours, AreOneStepAwayWithoutConstraints) {
  const Parameters problem({{1, 2, 3, 4}, {1, 2, 3}}, [](const Values&) { return true; });
  EXPECT_THAT(next_to(problem, "2 1"), UnorderedElementsAre("1 1", "3 1", "2 2"));
}

TEST(Neighbours, StepOverOptionsThatAreNeverAllowed) {
  const Parameters problem({{1, 2, 3, 4, 5, 6, 7}}, [](const Values& v) { return v[0] % 3 == 1; });
  EXPECT_THAT(next_to(problem, "4"), UnorderedElementsAre("1", "7"));
}

TEST(Neighbours, MoveCoupledChoicesTogether) {
  const Parameters problem({{1, 2, 4, 8}, {1, 2, 4, 8}},
                           [](const Values& v) { return v[0] * v[1] == 8; });
  EXPECT_THAT(next_to(problem, "2 4"), UnorderedElementsAre("1 8", "4 2", "4 2", "1 8"));
}

TEST(Constraints, ThatNothingMeetsGiveNoPoint) {
  const Parameters problem({{1, 2}, {1, 2}}, [](const Values&) { return false; });
  Random random;
  EXPECT_FALSE(random_allowed_point(problem, random));
  EXPECT_FALSE(repair(problem, {0, {0, 1}}));
  EXPECT_THROW(problem.default_candidate(), InputError);
}

}  // namespace
}  // namespace hone::tuner
