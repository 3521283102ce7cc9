#include <gmock/gmock.h>

#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/optimize.h"
#include "compiler/passes/quantized.h"
#include "tests/compiler/passes/inspect.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

/// The program optimised for a GPU, once it has been seen to compute the same. A symbolic size
/// makes a product count as large, though it is 3 here.
Program optimized(const std::string& text, double tolerance = 4e-3) {
  const Program before = with_weights(text);
  Program after = optimize(before, gpu_target());
  verify(after);
  const std::vector<Tensor> inputs = random_inputs(before);
  EXPECT_TRUE(are_close(interpret(after, inputs), interpret(before, inputs), tolerance))
      << text << '\n'
      << to_text(after, Constants::abbreviated);
  return after;
}

TEST(Halves, AreWidenedOnlyWhereTheyAreRead) {
  const Program program = optimized(R"(fn main(x: f16[4, 8], w: f16[8, 4]) {
    wide = f32(x)
    return matmul(wide, f32(w)), matmul(f32(w), pad(wide, before=[0, 0], after=[0, 1]))
  })");
  ASSERT_THAT(result_types(program), ElementsAre("f32[4, 4]", "f32[8, 9]"));
  for (const Kernel& kernel : kernels_of(program)) {
    for (const Input& input : kernel.inputs) EXPECT_EQ(input.type.dtype, DType::f16);
  }
  EXPECT_EQ(kernels_of(program)[1].stages[0].value->dtype, DType::f16);
}

TEST(Halves, LeaveAloneWhatAProgramComputesInFloats) {
  const Program program = optimized(R"(fn main(x: f16[4, 8], w: f16[8, 8]) {
    return matmul(matmul(f32(x), f32(w)), f32(w))
  })",
                                    1e-6);
  EXPECT_THAT(result_types(program), ElementsAre("f32[4, 8]", "f32[4, 8]"));
}

TEST(Alignment, PadsTheChannelsOfAnImageAndPutsThemLast) {
  const Program program = optimized(R"(fn main(x: f16[n, 3, h, 16], w: f16[16, 3, 3, 3]) {
    return conv2d(relu(x), w, padding=1)
  })");
  EXPECT_THAT(result_types(program), ElementsAre("f16[n, h, 16, 8]", "f16[n, 16, h, 16]"));
  EXPECT_THAT(stage_kinds(program), ElementsAre("m", "mmrm"));
}

TEST(Alignment, PadsBytesWhateverTheirZeroPoint) {
  const Program program = optimized(R"(
    kernel conv(x: i8[n, 3, h], w: i8[512, 3, 3]) -> (y: i32[n, 512, h]) {
      padded[b < n, c < 3, i < h + 2] = select(1 <= i & i < h + 1, x[b, c, i - 1], i8(-7))
      y[b, f, i] = sum(i32(padded[b, c, i + r]) * i32(w[f, c, r]) for c < 3, r < 3)
    }
    fn main(x: i8[n, 3, h], w: i8[512, 3, 3]) { return conv(x, w) })",
                                    0);
  EXPECT_THAT(result_types(program), ElementsAre("i8[n, h, 16]", "i32[n, 512, h]"));
  EXPECT_TRUE(is_integer_contraction(kernels_of(program).at(1).stages.back()));
}

TEST(Alignment, CopiesOnlyTheFactorsThatLieInNoRuns) {
  const auto copies = [](const std::string& a, const std::string& b, const std::string& left) {
    std::vector<std::string> types = result_types(optimized(
        fmt::format("fn main(a: f16{}, b: f16{}) {{ return matmul({}, b) }}", a, b, left)));
    types.pop_back();
    return types;
  };
  EXPECT_THAT(copies("[n, m, 64]", "[64, 128]", "a"), ElementsAre());
  EXPECT_THAT(copies("[n, 63, 64]", "[m, 1, 63, 8]", "permute_dims(a, axes=[0, 2, 1])"),
              ElementsAre());
  EXPECT_THAT(copies("[n, m, 61]", "[61, 128]", "a"), ElementsAre("f16[n, m, 64]"));
  EXPECT_THAT(copies("[n, m, 61]", "[61, 99]", "a"), ElementsAre("f16[n, m, 64]", "f16[99, 64]"));
  EXPECT_THAT(copies("[n, m, 64]", "[64, 128]", "flip(a, axis=2)"), ElementsAre("f16[n, m, 64]"));
  EXPECT_THAT(copies("[9, 61]", "[61, 9]", "a"), ElementsAre());
}

TEST(Alignment, LeavesTheCopyToTheKernelThatMakesTheFactor) {
  const Program program =
      optimized(R"(fn main(x: f16[n, m, 64], y: f16[n, 64, 8], z: f16[n, 8, k]) {
    return matmul(x, matmul(y, z))
  })");
  EXPECT_THAT(result_types(program), ElementsAre("f16[n, k, 64]", "f16[n, m, k]"));
}

TEST(Products, ThatShareAFactorBecomeOne) {
  const Program program = optimized(
      R"(fn main(x: f32[b, s, 8], wq: f32[8, 8], wk: f32[8, 8], wv: f32[8, 16], w1: f32[8], w2: f32[16]) {
    q = permute_dims(reshape((matmul(x, wq) + w1) * 0.3, shape=[b, s, 2, 4]), axes=[0, 2, 1, 3])
    k = permute_dims(reshape(matmul(x, wk), shape=[b, s, 2, 4]), axes=[0, 2, 3, 1])
    v = permute_dims(reshape(w2 + matmul(x, wv), shape=[b, s, 2, 8]), axes=[0, 2, 1, 3])
    return matmul(softmax(matmul(q, k), axis=-1), v)
  })",
      1e-5);
  EXPECT_THAT(result_types(program), ElementsAre("f32[b, s, 32]", "f32[b, 2, s, 8]"));
}

TEST(Products, StayApartIfAResultOrAnEpilogueDemandsIt) {
  for (const char* results :
       {"a, softmax(b, axis=1)", "softmax(a, axis=0), softmax(matmul(relu(b), w1), axis=0)",
        "cumsum(reshape(a, shape=[32]), axis=0), softmax(b, axis=1)"}) {
    const Program program =
        optimized(fmt::format("fn main(x: f32[4, 8], w1: f32[8, 8], w2: f32[8, 8]) {{\n"
                              "a = matmul(x, w1)\n b = matmul(x, w2)\n return {} }}",
                              results));
    EXPECT_THAT(to_text(program), Not(HasSubstr("merged"))) << results;
  }
}

TEST(Products, ReadSharedHeadsInPlaceAndScaleTheirSums) {
  const Program program = optimized(
      R"(fn main(q: f16[6, s, 8], k: f16[2, 1, s, 8], v: f16[2, 1, s, 8]) {
    fn repeated(t: f16[2, 1, s, 8]) {
      return reshape(broadcast_to(t, shape=[2, 3, s, 8]), shape=[6, s, 8])
    }
    scores = matmul(q * 0.5, permute_dims(repeated(k), axes=[0, 2, 1]) * 0.75)
    return matmul(softmax(scores, axis=-1), repeated(v))
  })");
  ASSERT_THAT(kernels_of(program), SizeIs(1));
  EXPECT_EQ(stage_kinds(program)[0][0], 'r');
}

TEST(Fusion, LeavesADepthwiseConvolutionToItselfOnAGpu) {
  const Program program =
      optimized(R"(fn main(x: f32[1, 4, 5, 5], w1: f32[8, 4, 1, 1], w2: f32[8, 1, 3, 3]) {
    return conv2d(conv2d(x, w1), w2, groups=8)
  })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("r", "r"));
}

}  // namespace
}  // namespace hone
