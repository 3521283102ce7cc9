#include "compiler/schedule/choices.h"

#include <gmock/gmock.h>

namespace hone {
namespace {

using testing::ElementsAre;

TEST(ChoiceList, ReadsEachKnobFromItsOwnChoiceAndListsNoLoneValue) {
  ChoiceList list;
  const Knob<int64_t> tile = list.add_numbers("tile", {2, 4, 8}, {.large = 2, .small = 1});
  const Knob<int64_t> lone = list.add_numbers("lone", {7});
  const Knob<bool> packs = list.add_flag("pack", "no", "yes", true);
  ASSERT_EQ(list.choices().size(), 2);
  EXPECT_THAT(list.choices()[0].options, ElementsAre("2", "4", "8"));
  EXPECT_EQ(list.choices()[1].name, "pack");
  EXPECT_THAT(list.guesses(), ElementsAre(Selection{2, 1}, Selection{1, 1}, Selection{2, 1}));
  EXPECT_EQ(tile({2, 0}), 8);
  EXPECT_EQ(lone({2, 0}), 7);
  EXPECT_FALSE(packs({2, 0}));
  EXPECT_TRUE(packs({0, 1}));
}

TEST(ChoiceList, DescendsFromTheSmallGuessToo) {
  ChoiceList list;
  list.add_numbers("a", {0, 1, 2, 3}, {.large = 0, .small = 3});
  list.add_numbers("b", {0, 1, 2, 3}, {.large = 0, .small = 2});
  // No change of one choice improves on the large guess.
  const auto score = [](const Selection& at) {
    return at == Selection{0, 0} ? 2.0 : at == Selection{3, 3} ? 1.0 : at[0] == 3 ? 3.0 : 4.0;
  };
  EXPECT_EQ(descend(list, {0, 0}, score).score, 2);
  const ScoredSelection best = descend_from_guesses(list, score);
  EXPECT_THAT(best.selection, ElementsAre(3, 3));
  EXPECT_EQ(best.score, 1);
}

TEST(ChoiceList, FindsTheTileThatSuitsTheOtherOrder) {
  ChoiceList list;
  list.add_numbers("tile", {0, 1});
  list.add_order("order");
  const auto score = [](const Selection& at) { return at[0] != at[1] ? 3.0 : at[0] == 0 ? 2 : 1; };
  EXPECT_EQ(descend(list, {0, 0}, score).score, 2);
  EXPECT_EQ(descend_from_guesses(list, score).score, 1);
}

}  // namespace
}  // namespace hone
