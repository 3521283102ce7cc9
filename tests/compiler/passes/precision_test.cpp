#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/optimize.h"
#include "tests/compiler/passes/inspect.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Alternatives = std::vector<std::string>;

Target x86(const std::string& cpu) { return described_target("x86_64-linux-gnu", cpu); }

/// Each region takes its first alternative that begins with `wanted`, if it has one.
Program narrowed(const Program& program, const Target& target, const std::string& wanted,
                 std::vector<Region>* regions = nullptr) {
  Program result = optimize(program, target, {}, [&](const Region& region) {
    if (regions != nullptr) regions->push_back(region);
    const auto found = std::ranges::find_if(
        region.alternatives, [&](const std::string& name) { return name.starts_with(wanted); });
    return static_cast<size_t>(found - region.alternatives.begin()) % region.alternatives.size();
  });
  verify(result);
  return result;
}

std::vector<Region> regions_of(const std::string& text, const Target& target,
                               const std::string& wanted = "f32") {
  std::vector<Region> regions;
  narrowed(with_weights(text), target, wanted, &regions);
  std::erase_if(regions, [](const Region& each) { return each.kind != Region::Kind::precision; });
  return regions;
}

Alternatives offered(const std::string& text, const Target& target) {
  const std::vector<Region> regions = regions_of(text, target);
  return regions.empty() ? Alternatives{} : regions.front().alternatives;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    error += std::pow(actual.get_float(i) - expected.get_float(i), 2);
    norm += std::pow(expected.get_float(i), 2);
  }
  return std::sqrt(error / norm);
}

/// The error of the first result. A symbolic size makes a product count as large, though it is 3.
double error_of(const Program& after, const Program& before) {
  const std::vector<Tensor> inputs = random_inputs(before);
  return relative_error(interpret(after, inputs)[0], interpret(before, inputs)[0]);
}

constexpr auto dense = "fn main(x: f32[n, 128], w: f32[128, 128]) { return matmul(x, w) }";

TEST(Precision, OffersWhatTheTargetDoesFaster) {
  EXPECT_THAT(offered(dense, x86("znver4")),
              ElementsAre("f32", "i8", "bf16", "f16 weights", "bf16 weights"));
  EXPECT_THAT(offered(dense, x86("haswell")),
              ElementsAre("f32", "i8", "f16 weights", "bf16 weights"));
  EXPECT_THAT(offered(dense, gpu_target()),
              ElementsAre("f32", "f16", "bf16", "f16 weights", "bf16 weights"));
  EXPECT_THAT(offered("fn main(x: f32[512, 128], w: f32[128, 128]) { return matmul(x, w) }",
                      described_target("aarch64-linux-gnu", "cortex-a53")),
              IsEmpty());
  EXPECT_THAT(offered(R"(fn main(x: f32[1, 64, 56, 56], w: f32[64, 1, 3, 3]) {
    return conv2d(x, w, padding=1, groups=64) })",
                      x86("znver4")),
              IsEmpty());
}

TEST(Precision, EachFormErrsAsItsTypeDoes) {
  const Program before = with_weights(dense);
  // The rounding of a number that is drawn evenly from -1 to 1, for each factor that is rounded.
  const std::map<std::string, double> expected{{"bf16", std::sqrt(2) * 1.5e-3},
                                               {"bf16 weights", 1.5e-3},
                                               {"f16 weights", 1.5e-3 / 8},
                                               {"i8", std::sqrt(2) / 255}};
  for (const auto& [form, error] : expected)
    EXPECT_NEAR(error_of(narrowed(before, x86("znver4"), form), before), error, error / 4) << form;
}

TEST(Precision, AKernelRoundsItsResultOnlyIfEveryReaderDoes) {
  const Program before = with_weights(R"(
    fn main(x: f32[n, 64], w1: f32[64, 64], w2: f32[64, 64], w3: f32[64, 64]) {
      stream = matmul(relu(matmul(x, w1)), w2)
      return stream + matmul(stream, w3)
    })");
  const Program after = narrowed(before, x86("znver4"), "bf16");
  EXPECT_THAT(result_types(after), ElementsAre("bf16[n, 64]", "f32[n, 64]", "f32[n, 64]"));
  EXPECT_LT(error_of(after, before), 5e-3);
}

TEST(Precision, RegionsKeepTheirNamesWhateverIsChosen) {
  const std::string text = R"(fn main(x: f32[n, 64], k: f32[64, m], v: f32[m, 64], w: f32[64, 64]) {
    return matmul(matmul(softmax(matmul(matmul(x, w), k)), v), w) })";
  const std::vector<Region> regions = regions_of(text, x86("znver4"));
  EXPECT_EQ(regions.size(), 4);
  EXPECT_EQ(regions_of(text, x86("znver4"), "bf16"), regions);
  const Program before = with_weights(text);
  EXPECT_LT(error_of(narrowed(before, gpu_target(), "f16"), before), 5e-3);
}

TEST(Precision, PaddingIsStillZero) {
  const Program before = with_weights(R"(fn main(x: f32[n, 8, h, 3], w: f32[32, 8, 3, 3]) {
    return conv2d(x + 0.7, w, padding=1) })");
  for (const auto& [form, limit] : {std::pair{"bf16", 3e-3}, {"i8", 7e-3}}) {
    const double error = error_of(narrowed(before, x86("znver4"), form), before);
    EXPECT_THAT(error, testing::AllOf(testing::Gt(limit / 4), testing::Lt(limit))) << form;
  }
}

TEST(Precision, BytesHideNoNaNOrInfinityAndKeepZeros) {
  const Program after = narrowed(with_weights(dense), x86("znver4"), "i8");
  for (const double special : {NAN, INFINITY, -INFINITY}) {
    const std::vector<Tensor> inputs = random_inputs(after);
    inputs[0].set_float(5, special);
    for (int64_t i = 128; i < 256; ++i) inputs[0].set_float(i, 0);
    const Tensor result = interpret(after, inputs)[0];
    for (int64_t j = 0; j < 128; ++j) {
      EXPECT_TRUE(std::isnan(result.get_float(j)));
      EXPECT_EQ(result.get_float(128 + j), 0);
      EXPECT_TRUE(std::isfinite(result.get_float(256 + j)));
    }
  }
}

TEST(Precision, ALargeResultOfAShortProductMayBeStoredNarrow) {
  const Program before = with_weights(R"(
    fn main(x: f32[n, m, 16], w1: f32[16, 32], w2: f32[32, 32]) {
      stream = matmul(x, w1)
      return stream + matmul(stream, w2)
    })");
  const Program after = narrowed(before, x86("znver4"), "bf16");
  EXPECT_THAT(result_types(after), ElementsAre("bf16[n, m, 32]", "f32[n, m, 32]"));
  EXPECT_LT(error_of(after, before), 5e-3);
  // A product of `f32` factors would have to widen it again and again.
  EXPECT_EQ(result_types(narrowed(before, x86("znver4"), "f16 storage"))[0], "f32[n, m, 32]");
}

}  // namespace
}  // namespace hone
