#include "tests/fuzz/parsers/parsers.h"

#include <gtest/gtest.h>

#include <random>

#include "runtime/base/error.h"

namespace hone::fuzz {
namespace {

class EachParser : public testing::TestWithParam<size_t> {
 protected:
  const Parser& parser() const { return parsers()[GetParam()]; }
};

TEST_P(EachParser, AcceptsItsSamples) {
  const std::vector<std::string> samples = parser().samples();
  ASSERT_FALSE(samples.empty());
  for (const std::string& sample : samples) EXPECT_NO_THROW(parser().read(sample));
}

TEST_P(EachParser, RefusesDamageWithAnErrorOrReadsIt) {
  const std::vector<std::string> samples = parser().samples();
  std::mt19937_64 random(GetParam());
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = samples[random() % samples.size()];
    const char other = bytes[random() % bytes.size()];
    if (parser().mutate != nullptr && round % 4 > 1)
      bytes = parser().mutate(bytes, random);
    else
      bytes[random() % bytes.size()] = round % 2 == 0 ? other : static_cast<char>(random());
    if (round % 8 == 0) bytes.resize(random() % bytes.size());
    try {
      parser().read(bytes);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Findings, AreRefusedWithAnErrorOrRead) {
  int replayed = 0;
  for (const Parser& parser : parsers()) {
    for (const std::string& bytes : findings_of(parser)) {
      ++replayed;
      try {
        parser.read(bytes);
      } catch (const Error& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
  EXPECT_GT(replayed, 0);
}

INSTANTIATE_TEST_SUITE_P(All, EachParser, testing::Range<size_t>(0, parsers().size()),
                         [](const auto& each) { return std::string(parsers()[each.param].name); });

}  // namespace
}  // namespace hone::fuzz
