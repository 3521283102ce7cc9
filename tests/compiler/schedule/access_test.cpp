#include "compiler/schedule/access.h"

#include <gmock/gmock.h>

namespace hone {
namespace {

using testing::ElementsAre;

const Expr i = variable("i");
const Expr j = variable("j");
const Expr always = integer_constant(DType::boolean, 1);

AccessAnalysis over_i_and_j() { return {{{"i", 12}, {"j", 8}}, {12, 8}, {{"n", 100}}}; }

TEST(AccessAnalysis, GivesAStrideOnlyWhereAnIndexMovesEvenly) {
  AccessAnalysis analysis = over_i_and_j();
  const Access strided = analysis.access_of(load("x", DType::f32, {j, i * 2}), {8, 24});
  EXPECT_THAT(strided.strides, ElementsAre(2, 24));
  EXPECT_FALSE(strided.is_guarded);
  const Access repeated = analysis.access_of(load("x", DType::f32, {j - 1, i / 2}), {8, 6});
  EXPECT_THAT(repeated.strides, ElementsAre(std::nullopt, 6));
  EXPECT_TRUE(repeated.is_guarded);
}

TEST(AccessAnalysis, CountsTheExtraElementThatAShiftedQuotientReaches) {
  const auto spread = [](const Expr& index) {
    const Access access = over_i_and_j().access_of(load("x", DType::f32, {index}), {8});
    return access.dimensions[0].highest_offset - access.dimensions[0].lowest_offset;
  };
  EXPECT_EQ(spread(i / 2), 0);
  EXPECT_EQ(spread((i + 1) / 2), 1);
}

TEST(AccessAnalysis, PacksAnIndexOfTwoAxesOnlyIfNoElementWouldBeCopiedTwice) {
  const auto is_packable = [](const Expr& index) {
    return over_i_and_j().access_of(load("x", DType::f32, {index}), {200}).is_packable();
  };
  EXPECT_TRUE(is_packable(i * 8 + j));
  EXPECT_FALSE(is_packable(i * 7 + j));
  EXPECT_TRUE(is_packable(j * 12 + i));
  EXPECT_FALSE(is_packable(j * 8 + i));
}

TEST(AccessAnalysis, GivesTheFirstStepOfAnyIndexThatDataDoesNotDecide) {
  AccessAnalysis analysis = over_i_and_j();
  EXPECT_THAT(analysis.first_steps(i * 8 - j), ElementsAre(8, -1));
  EXPECT_THAT(analysis.first_steps(i / 4 * 50 + i % 4 * 3), ElementsAre(3, 0));
  EXPECT_THAT(analysis.first_steps(i * variable("n") + j / 2), ElementsAre(100, 0));
  EXPECT_THAT(analysis.first_steps(load("rows", DType::i64, {i}) * 8 + j),
              ElementsAre(std::nullopt, 1));
}

TEST(AccessAnalysis, FindsRunsThatAreAlignedAndUnderOneGuard) {
  const AccessAnalysis analysis = over_i_and_j();
  EXPECT_TRUE(analysis.is_aligned_run(i * 8 + j, always, 1, 4));
  EXPECT_FALSE(analysis.is_aligned_run(i * 10 + j, always, 1, 4));
  EXPECT_TRUE(analysis.is_aligned_run(i * 10 + j, always, 1, 2));
  EXPECT_FALSE(analysis.is_aligned_run(i * 8 + j, less(j, 6), 1, 4));
}

}  // namespace
}  // namespace hone
