#include "session/model/dimension_sizes.h"

#include <gmock/gmock.h>

#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

std::vector<std::string> texts(const DimensionSizes& sizes) {
  std::vector<std::string> all;
  for (const Dimensions& each : combinations(sizes)) all.push_back(to_text(each));
  return all;
}

TEST(DimensionSizes, SeparateOnesCombineInEveryWay) {
  EXPECT_THAT(texts({{{"a", 1}}, {{"a", 2}}, {{"a", 1}}, {{"b", 3}}, {{"b", 4}}}),
              testing::UnorderedElementsAre("a=1:b=3", "a=1:b=4", "a=2:b=3", "a=2:b=4"));
}

TEST(DimensionSizes, LinkedOnesStayTogether) {
  EXPECT_THAT(texts({{{"a", 1}, {"b", 9}}, {{"a", 9}, {"b", 0}}, {{"c", 2}}}),
              testing::UnorderedElementsAre("a=1:b=9:c=2", "a=9:b=0:c=2"));
}

TEST(DimensionSizes, OneThatFitsNoCombinationIsRefused) {
  EXPECT_REFUSED(combinations({{{"a", 1}, {"b", 9}}, {{"a", 5}}}), "a=5");
  EXPECT_REFUSED(combinations({"a", "b"}, {{{"a", 1}}}), "--dim b=");
}

}  // namespace
}  // namespace hone
