#include <gmock/gmock.h>

#include <algorithm>

#include "compiler/graph/verify.h"
#include "compiler/passes/optimize.h"
#include "tests/compiler/passes/inspect.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

struct Optimized {
  Program program;
  std::vector<Region> regions;  ///< Of the kind that was asked for.
};

/// Each region of the kind takes `wanted` if it can. The results must be the source's.
Optimized with(const std::string& text, Region::Kind kind, const std::string& wanted,
               const Target& target = described_target("x86_64-linux-gnu", "haswell")) {
  const Program source = with_weights(text);
  Optimized made;
  made.program = optimize(source, target, {}, [&](const Region& region) -> size_t {
    if (region.kind != kind) return 0;
    if (std::ranges::count(made.regions, region) == 0) made.regions.push_back(region);
    const std::vector<std::string>& all = region.alternatives;
    return static_cast<size_t>(std::ranges::find(all, wanted) - all.begin()) % all.size();
  });
  verify(made.program);
  const std::vector<Tensor> inputs = random_inputs(source);
  const Tensor actual = interpret(made.program, inputs)[0];
  const Tensor expected = interpret(source, inputs)[0];
  for (int64_t i = 0; i < expected.element_count(); ++i)
    EXPECT_NEAR(actual.get_float(i), expected.get_float(i), 1e-3) << text;
  return made;
}

constexpr Region::Kind fusion = Region::Kind::fusion;

constexpr auto perceptron = R"(fn main(x: f32[6, 8], w1: f32[8, 12], w2: f32[12, 5]) {
  return matmul(relu(matmul(x, w1)), w2)
})";

TEST(Regions, TwoProductsAreApartUnlessFusionIsChosen) {
  const Optimized usual = with(perceptron, fusion, "");
  ASSERT_THAT(usual.regions, SizeIs(1));
  EXPECT_THAT(usual.regions[0].alternatives, ElementsAre("apart", "fused"));
  EXPECT_THAT(kernels_of(usual.program), SizeIs(2));
  EXPECT_THAT(kernels_of(with(perceptron, fusion, "fused").program), SizeIs(1));
  EXPECT_THAT(with(perceptron, fusion, "fused", gpu_target()).regions, IsEmpty());
}

TEST(Regions, AttentionIsFusedUnlessApartIsChosen) {
  constexpr auto attention = R"(fn main(q: f32[2, 6, 4], k: f32[2, 4, 7], v: f32[2, 7, 4]) {
    return matmul(softmax(matmul(q, k)), v)
  })";
  const Optimized usual = with(attention, fusion, "");
  EXPECT_THAT(usual.regions.at(0).alternatives, ElementsAre("fused", "apart"));
  EXPECT_THAT(kernels_of(usual.program), SizeIs(1));
  EXPECT_THAT(kernels_of(with(attention, fusion, "apart").program), SizeIs(3));
}

TEST(Regions, AProductThatNeedsAllOfTheOneBeforeIsNoRegion) {
  constexpr auto gram = R"(fn main(x: f32[6, 8], w: f32[8, 12]) {
    y = matmul(x, w)
    return matmul(y, permute_dims(y, axes=[1, 0]))
  })";
  EXPECT_THAT(with(gram, fusion, "fused").regions, IsEmpty());
}

TEST(Regions, AConvolutionMayKeepItsChannelsFirst) {
  constexpr auto two = R"(fn main(x: f32[1, 3, 7, 6], w1: f32[4, 3, 3, 3], w2: f32[2, 4, 3, 3]) {
    return conv2d(relu(conv2d(x, w1)), w2)
  })";
  EXPECT_EQ(result_types(with(two, Region::Kind::layout, "").program)[0], "f32[1, 5, 4, 4]");
  const Optimized first = with(two, Region::Kind::layout, "channels first");
  EXPECT_THAT(first.regions, SizeIs(1));
  EXPECT_EQ(result_types(first.program)[0], "f32[1, 4, 5, 4]");
}

}  // namespace
}  // namespace hone
