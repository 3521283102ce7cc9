#include "session/prices/prices.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "session/prices/measure.h"

namespace hone {
namespace {

TEST(MeasuredPrices, AProbeTakesTheTimeThatAQuarterOfItsRoundsComeNear) {
  EXPECT_EQ(undisturbed_time(std::vector<double>{9, 2.1, 5, 2, 7, 2.05, 4, 8}), 2.05);
  EXPECT_EQ(undisturbed_time(std::vector<double>{9, 3, 5, 2, 7, 2.5, 4, 8}), std::nullopt);
  EXPECT_EQ(undisturbed_time(std::vector<double>{2, 2}), std::nullopt);
}

class StoredPrices : public testing::Test {
 protected:
  StoredPrices() {
    setenv("XDG_DATA_HOME", folder.c_str(), 1);
    unsetenv("HONE_MEASURE_PRICES");
    stranger.cpu = "unheard-of";
    request.fleet.notify = [this](const std::string& text) { warnings.push_back(text); };
  }
  ~StoredPrices() override { remove_all(folder); }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hone-prices-" + std::to_string(getpid()));
  Target stranger = host_target();
  TargetRequest request;
  std::vector<std::string> warnings;
};

TEST_F(StoredPrices, AreMeasuredOnceAndServeAnyNumberOfThreads) {
  Target priced = stranger;
  // A busy machine may refuse a few times.
  for (int attempt = 0; attempt < 20 && priced.prices.empty(); ++attempt)
    priced = with_prices(stranger, request);
  ASSERT_EQ(priced.prices.size(), name_prices({}).size()) << warnings.back();
  stranger.threads += 1;
  EXPECT_EQ(with_prices(stranger, request, {}).prices, priced.prices);
}

TEST_F(StoredPrices, AreNotMeasuredForADescribedTargetOrAKnownCore) {
  request.name = "x86_64-linux-gnu:znver3";
  EXPECT_EQ(with_prices(stranger, request), stranger);
  request.name = "cpu";
  const Target known{.triple = "x86_64-linux-gnu", .cpu = "znver5"};
  EXPECT_EQ(with_prices(known, request), known);
  EXPECT_TRUE(warnings.empty());
  EXPECT_FALSE(exists(folder));
}

TEST_F(StoredPrices, StayBuiltInIfTheyCannotBeKept) {
  setenv("XDG_DATA_HOME", "/dev/null/data", 1);
  EXPECT_EQ(with_prices(stranger, request), stranger);
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("unheard-of are not measured"), std::string::npos) << warnings[0];
}

}  // namespace
}  // namespace hone
