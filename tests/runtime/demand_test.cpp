#include "runtime/vm/demand.h"

#include <gtest/gtest.h>

#include <functional>

namespace hone::vm {
namespace {

constexpr int64_t large = 534 << 20;

/// How often the memory is given back in calls that need these bytes.
int releases(Demand& demand, int calls, const std::function<int64_t(int)>& bytes) {
  int count = 0;
  for (int call = 0; call < calls; ++call) {
    demand.note(bytes(call));
    count += demand.end_call() ? 1 : 0;
  }
  return count;
}

TEST(Demand, GivesBackWhatOneLargeCallLeft) {
  for (const int64_t small : {int64_t{0}, int64_t{4096}, large / 3}) {
    Demand demand;
    EXPECT_EQ(releases(demand, 1000, [&](int call) { return call == 0 ? large : small; }), 1);
    EXPECT_EQ(demand.held_bytes(), small);
  }
}

TEST(Demand, KeepsWhatAGrowingCacheNeeds) {
  Demand demand;
  EXPECT_EQ(releases(demand, 1000, [](int call) { return large / 1000 * call; }), 0);
}

TEST(Demand, SoonKeepsWhatSizesThatTakeTurnsNeed) {
  for (const int period : {2, 3, 10, Demand::longest_wait}) {
    Demand demand;
    const auto in_turn = [&](int call) { return call % period == 0 ? large : 4096; };
    EXPECT_LE(releases(demand, 10 * period, in_turn), 5);
    EXPECT_EQ(releases(demand, 100 * period, in_turn), 0);
    EXPECT_EQ(releases(demand, Demand::longest_wait, [](int) { return 4096; }), 1);
  }
}

}  // namespace
}  // namespace hone::vm
