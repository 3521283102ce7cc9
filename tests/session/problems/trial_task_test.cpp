#include "session/problems/kernel/trial_task.h"

#include <gmock/gmock.h>

#include "compiler/kernel/text.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::Pair;

TrialTask describe(const std::string& text, const Dimensions& sizes = {}) {
  return describe_task(parse_kernel(text), sizes, Target{}, false, 0);
}

std::vector<std::pair<double, double>> ranges_of(const std::string& text) {
  std::vector<std::pair<double, double>> ranges;
  for (const TrialTensor& input : describe(text).inputs) ranges.emplace_back(input.low, input.high);
  return ranges;
}

TEST(TrialTask, ShrinksTheWeightsOfLongSums) {
  const TrialTask task = describe(R"(
    kernel k(x: f32[m, 900], const w: f32[4, 900]) -> (y: f32[m, 4]) {
      y[i < m, j < 4] = sum(x[i, r] * w[j, r] for r < 900)
    })",
                                  {{"m", 7}});
  EXPECT_EQ(
      task.inputs[0],
      (TrialTensor{.name = "x", .dtype = DType::f32, .shape = {7, 900}, .low = -1, .high = 1}));
  EXPECT_DOUBLE_EQ(task.inputs[1].high, 0.1);
  EXPECT_TRUE(task.inputs[1].is_constant);
  EXPECT_THAT(task.outputs.at(0).shape, ElementsAre(7, 4));
  EXPECT_EQ(task.precision, DType::f32);
}

TEST(TrialTask, InputsArePositiveOnlyWhereTheyMustBe) {
  EXPECT_THAT(ranges_of(R"(
    kernel k(a: f32[8], b: f32[8], c: f32[8], d: f32[8]) -> (y: f32[8]) {
      t[i < 8] = a[i] + 0.5
      y[i < 8] = log(t[i]) + b[i] / c[i] + sqrt(d[i] * d[i]) / exp(d[i])
    })"),
              ElementsAre(Pair(1, 2), Pair(-1, 1), Pair(1, 2), Pair(-1, 1)));
}

TEST(TrialTask, IndicesFitTheSmallestTableThatTheyIndex) {
  EXPECT_THAT(ranges_of(R"(
    kernel k(ids: i64[8], a: f32[50], b: f32[20]) -> (y: f32[8]) {
      y[i < 8] = a[checked(ids[i], 50)] + b[checked(ids[i], 20)]
    })"),
              ElementsAre(Pair(0, 19), Pair(-1, 1), Pair(-1, 1)));
}

TEST(TrialTask, PrecisionIsThatOfTheNarrowestStep) {
  EXPECT_EQ(describe("kernel k(x: f64[4]) -> (y: f64[4]) { y[i < 4] = x[i] }").precision,
            DType::f64);
  EXPECT_EQ(describe("kernel k(x: f32[4]) -> (y: f32[4]) { y[i < 4] = f32(f16(x[i])) }").precision,
            DType::f16);
}

}  // namespace
}  // namespace hone
