#include "runners/benchmark.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace hone {
namespace {

TEST(Summarize, TakesTheSignTestsOrderStatistics) {
  std::vector<std::vector<Milliseconds>> rounds;
  for (int time = 20; time >= 1; --time) rounds.push_back({Milliseconds(time)});
  const Timing twenty = summarize(rounds);
  EXPECT_EQ(twenty.low.count(), 6);
  EXPECT_EQ(twenty.median.count(), 10.5);
  EXPECT_EQ(twenty.high.count(), 15);
  EXPECT_EQ(twenty.min.count(), 1);
  rounds.resize(6);
  EXPECT_EQ(summarize(rounds).low.count(), 15);
  EXPECT_EQ(summarize(rounds).high.count(), 20);
}

TEST(Summarize, HoldsTheTruthWhenCallsInARoundAreAlike) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> noise(0, 0.1);
  int held = 0;
  for (int experiment = 0; experiment < 400; ++experiment) {
    std::vector<std::vector<Milliseconds>> rounds(20);
    for (auto& round : rounds) round.assign(30, Milliseconds(noise(random)));
    const Timing timing = summarize(rounds);
    held += timing.low.count() <= 1 && 1 <= timing.high.count() ? 1 : 0;
  }
  EXPECT_GE(held, 372);
  EXPECT_LT(held, 400);
}

TEST(TimeInTurns, Alternates) {
  std::string turns;
  const auto call_of = [&](char name) {
    return [&turns, name] {
      if (!turns.ends_with(name)) turns += name;
    };
  };
  const std::vector<std::function<void()>> calls{call_of('a'), call_of('b')};
  EXPECT_EQ(time_in_turns(calls, Milliseconds(0))[1].runs, 6);
  EXPECT_EQ(turns, "abababab");  // The rounds are ab, ba, ba, ab, ba and ab.
}

}  // namespace
}  // namespace hone
