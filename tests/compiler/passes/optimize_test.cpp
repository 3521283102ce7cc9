#include "compiler/passes/optimize.h"

#include <gmock/gmock.h>

#include "compiler/frontend/parse_program.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"
#include "runtime/base/error.h"
#include "tests/compiler/passes/inspect.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

/// The optimised program, once it has been seen to compute the same.
Program optimized(const std::string& text, const Target& target = {}) {
  const Program before = with_weights(text);
  Program after = optimize(before, target);
  verify(after);
  const std::vector<Tensor> inputs = random_inputs(before);
  EXPECT_TRUE(are_close(interpret(after, inputs), interpret(before, inputs)))
      << text << '\n'
      << to_text(after, Constants::abbreviated);
  return after;
}

TEST(Folding, LeavesOnlyWhatDependsOnInputs) {
  const Program program = optimized(R"(fn main(x: f32[n, 4], w: f32[2, 2], unused: f32[3]) {
    dead = exp(unused)
    return x * reshape(exp(w) + 1, shape=[4]) / 4
  })");
  ASSERT_THAT(stage_kinds(program), ElementsAre("m"));
  const Kernel kernel = kernels_of(program)[0];
  ASSERT_THAT(kernel.inputs, SizeIs(2));
  EXPECT_NE(kernel.inputs[0].is_constant, kernel.inputs[1].is_constant);
  EXPECT_THAT(to_text(kernel), testing::AllOf(HasSubstr("* 0.25"), Not(HasSubstr("exp"))));
}

TEST(Folding, LeavesALargeAndSimpleResultToItsKernel) {
  const Program program = optimized(R"(
    kernel eye() -> (y: f32[257, 257]) { y[i, j] = f32(i == j) }
    fn main() { return eye() })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("m"));
}

TEST(Folding, TakesConstantArithmeticOutOfElementwiseWork) {
  const Program program = optimized(R"(
    kernel norm(x: f32[m, c], v: f32[c], g: f32[c]) -> (y: f32[m, c]) {
      y[i, k] = x[i, k] * (g[k] / sqrt(v[k] + 2))
    }
    fn main(x: f32[5, 4], w1: f32[4], w2: f32[4]) { return norm(x, w1, w2) })");
  EXPECT_THAT(kernels_of(program).at(0).inputs, SizeIs(2));
  EXPECT_THAT(to_text(program), Not(HasSubstr("sqrt")));
}

TEST(Folding, HandsLargeWeightsToTheirReaderUncopied) {
  const Program before = with_weights(R"(fn main(x: f32[2, 300], w: f32[300, 300], w2: f32[90000]) {
    return matmul(x, permute_dims(w)), matmul(x, reshape(exp(w2), shape=[300, 300]))
  })");
  const Program after = optimize(before, {});
  EXPECT_THAT(stage_kinds(after), ElementsAre("r", "mr"));
  for (const size_t i : {0, 1}) {
    EXPECT_EQ(
        std::get<Constant>(after.functions[0].body.nodes[i].operation).tensor.bytes().data(),
        std::get<Constant>(before.functions[0].body.nodes[i].operation).tensor.bytes().data());
  }
  EXPECT_TRUE(
      are_close(interpret(after, random_inputs(after)), interpret(before, random_inputs(before))));
}

TEST(Folding, TurnsWeightsFromAFormulaIntoConstants) {
  const Program program = optimized(R"(
    kernel waves() -> (w: f32[50, 40]) { w[i, j] = sin(f32(i * 3 + j)) }
    fn main(x: f32[2, 50]) { return matmul(x, waves()) })");
  ASSERT_THAT(stage_kinds(program), ElementsAre("r"));
  EXPECT_TRUE(kernels_of(program)[0].inputs.at(0).is_constant !=
              kernels_of(program)[0].inputs.at(1).is_constant);
}

TEST(Folding, HandsOverEachResultOfALargeConstantKernel) {
  const Program program = optimized(R"(
    kernel outer(u: f32[50], v: f32[40]) -> (w: f32[50, 40], b: f32[40]) {
      w[i, j] = u[i] * v[j]
      b[j] = w[0, j] + 1
    }
    fn main(x: f32[2, 50], w1: f32[50], w2: f32[40]) {
      w, b = outer(w1, w2)
      return matmul(x, w) + b
    })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("mrm"));
}

TEST(Folding, TakesTheBranchOfAConstantCondition) {
  const Program program = optimized(R"(
    fn step(t: f32[k], bends: bool) -> f32[k] { return if bends { relu(t) } else { -t } }
    fn main(x: f32[n], y: f32[5]) {
      longer, again = if 5 > 2 { concat(x, x), false } else { y, true }
      z = if again { exp(longer) } else if true { step(longer, true) } else { longer }
      return z + 1
    })");
  EXPECT_THAT(result_types(program), ElementsAre("f32[n * 2]"));
  EXPECT_THAT(to_text(program), Not(HasSubstr("if ")));
}

TEST(Folding, KeepsTheSizesOfATakenBranchApart) {
  const Program program = optimized(R"(fn main(x: f32[n]) {
    a = if true { size count = sum(i64(x > 0)); ones(shape=[count]) } else { x }
    size count = sum(i64(x < 2))
    return a, ones(shape=[count])
  })");
  EXPECT_THAT(to_text(program), Not(HasSubstr("if ")));
}

TEST(Folding, KeepsABranchWhoseExtentIsChecked) {
  const Program program = optimize(parse_program(R"(fn main(x: f32[n], y: f32[m]) {
    z: f32[m] = if true { x } else { y }
    return z
  })"),
                                   {});
  EXPECT_THROW(interpret(program, {Tensor(DType::f32, {2}), Tensor(DType::f32, {3})}), InputError);
}

TEST(Folding, MergesRepeatsButNotHostCalls) {
  EXPECT_THAT(
      stage_kinds(optimized("fn main(x: f32[3, 3]) { return matmul(x, x) + matmul(x, x) }")),
      ElementsAre("rm"));
  const Program program = optimize(parse_program(R"(fn main(x: f32[2]) {
    debug("log", x + 1)
    debug("log", x + 1)
    return x
  })"),
                                   {});
  int calls = 0;
  interpret(program, random_inputs(program), {{"log", [&](auto, auto&) { ++calls; }}});
  EXPECT_EQ(calls, 2);
}

TEST(Fusion, GivesAContractionOneEpilogue) {
  const Program program =
      optimized(R"(fn main(x: f32[n, 8], skip: f32[n, 6], w: f32[8, 6], wb: f32[6]) {
    h = matmul(x, w) + wb
    return permute_dims(h * (erf(h / 1.414) + 1) * 0.5 + skip)
  })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("rm"));
  EXPECT_THAT(kernels_of(program)[0].name, testing::StartsWith("matmul_add_"));
}

TEST(Fusion, NeverRepeatsWork) {
  EXPECT_THAT(
      stage_kinds(optimized("fn main(x: f32[4, 8], w: f32[8, 6]) { return matmul(exp(x), w) }")),
      ElementsAre("mr"));
  EXPECT_THAT(stage_kinds(optimized("fn main(x: f32[4, 8], s: f32[8]) { return x * exp(s) }")),
              ElementsAre("mm"));
  EXPECT_THAT(
      stage_kinds(optimized("fn main(x: f32[4, 4]) { h = matmul(x, x)\n return h, exp(h) }")),
      ElementsAre("r", "m"));
  EXPECT_THAT(stage_kinds(optimized("fn main(x: f32[4, 8]) { return sum(sqrt(exp(x)), axis=1) }")),
              ElementsAre("r"));
}

TEST(Fusion, KeepsPaddingAStageWithItsOwnFill) {
  EXPECT_THAT(stage_kinds(optimized(R"(fn main(x: f32[1, 2, 4, 4]) {
    return pool(pad(-abs(x), before=[0, 0, 1, 1], after=[0, 0, 1, 1]), kind="max", window=2)
  })")),
              ElementsAre("mr"));
}

TEST(Fusion, JoinsALayerNormWrittenAsOperators) {
  const Program program = optimized(R"(fn main(x: f32[b, s, 8], w: f32[8, 8], wg: f32[8]) {
    h = matmul(x, w) + x
    centred = h - mean(h, axis=-1, keepdims=true)
    return centred / sqrt(mean(pow(centred, 2), axis=-1, keepdims=true) + 0.001) * wg
  })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("rm", "rmmrmm"));
}

TEST(Fusion, MakesAttentionOneKernel) {
  const Program program = optimized(
      R"(fn main(x: f32[b, s, 8], mask: f32[b, 1, 1, s], wq: f32[8, 8], wk: f32[8, 8], wo: f32[8, 8]) {
    fn heads(t: f32[b, s, 8]) { return permute_dims(reshape(t, shape=[b, s, 2, 4]), axes=[0, 2, 1, 3]) }
    scores = matmul(heads(matmul(x, wq)), permute_dims(heads(matmul(x, wk)), axes=[0, 1, 3, 2]))
    mixed = matmul(softmax(scores / 3 + mask, axis=-1), heads(x))
    merged = reshape(permute_dims(mixed, axes=[0, 2, 1, 3]), shape=[b, s, 8])
    return matmul(softmax(matmul(merged, wo), axis=-1), wq)
  })");
  EXPECT_THAT(stage_kinds(program), ElementsAre("r", "r", "rmrmrmmrm", "r", "rmrmm", "r"));
}

TEST(Fusion, ReachesAcrossReshapesWithAffineAccesses) {
  for (const char* body :
       {"relu(reshape(matmul(x, w), shape=[24]))", "reshape(matmul(x, w), shape=[2, 2, 6]) + wb",
        "reshape(matmul(x, w), shape=[4, 2, 3]) + wc",
        "exp(permute_dims(reshape(matmul(x, w), shape=[4, 2, 3])))",
        "relu(expand_dims(matmul(x, w), axis=1))"}) {
    const Program program = optimized(fmt::format(
        "fn main(x: f32[4, 5], w: f32[5, 6], wb: f32[6], wc: f32[3]) {{ return {} }}", body));
    ASSERT_THAT(stage_kinds(program), ElementsAre("rm")) << body;
    const Kernel kernel = kernels_of(program)[0];
    for (const Stage& stage : kernel.stages) {
      for (const Expr& loaded : loads_of(stage)) EXPECT_TRUE(is_affine({&stage, loaded})) << body;
    }
  }
}

TEST(Fusion, KeepsTheCheckOnAnIndex) {
  const Program program = optimize(parse_program(R"(fn main(x: f32[2], at_: i64[1]) {
    return take(broadcast_to(x, shape=[3, 2]), at_ + 5, axis=0)
  })"),
                                   {});
  EXPECT_THROW(interpret(program, random_inputs(program)), InputError);
}

TEST(Fusion, WorksInsideBranchesAndAcrossCalls) {
  const Program program = optimized(R"(
    fn twice(t: f32[k]) { return t + t }
    fn main(x: f32[n], flag: bool) {
      outer = exp(x)
      return if flag { twice(relu(outer)) } else { twice(twice(x)) }
    })");
  EXPECT_THAT(program.functions, SizeIs(1));
  EXPECT_THAT(stage_kinds(program), ElementsAre("m", "m", "m"));
}

TEST(Fusion, BoundsTheSizeOfKernels) {
  std::string text = "fn main(x: f32[2]) {\n";
  for (int i = 0; i < 300; ++i) text += "x = tanh(x * x + x)\n";
  const Program program = optimized(text + "return x }");
  EXPECT_LT(kernels_of(program).size(), 150U);
  EXPECT_LT(to_text(program).size(), 100'000U);
}

TEST(Layout, PutsChannelsLastBetweenConvolutions) {
  const Program program = optimized(
      R"(fn main(x: f32[n, 3, 8, 8], w1: f32[5, 3, 3, 3], w2: f32[5, 5, 1, 1], w3: f32[7, 5, 3, 3], ws: f32[5, 1, 1]) {
    a = pool(relu(conv2d(x, w1, padding=1)), kind="max", window=2, strides=2)
    b = relu(conv2d(a, w2) * ws + a)
    return relu(conv2d(expand_dims(squeeze(expand_dims(b, axis=2), axis=2), axis=[]), w3, padding=1))
  })");
  EXPECT_THAT(result_types(program), ElementsAre("f32[n, 8, 8, 5]", "f32[n, 4, 4, 5]",
                                                 "f32[n, 4, 4, 5]", "f32[n, 7, 4, 4]"));
  EXPECT_THAT(stage_kinds(program), ElementsAre("mrm", "r", "rm", "mrm"));
  EXPECT_EQ(to_text(kernels_of(program).front().stages[0].type()), "f32[n, 3, 10, 10]");
  EXPECT_EQ(to_text(kernels_of(program).back().stages[0].type()), "f32[n, 6, 6, 5]");
}

TEST(Layout, PassesThroughTransposedConvolutions) {
  const Program program = optimized(
      R"(fn main(x: f32[1, 3, 4, 4], w1: f32[5, 3, 1, 1], w2: f32[5, 6, 2, 2], w3: f32[6, 7, 3, 3], w4: f32[2, 7, 1, 1]) {
    a = relu(conv_transpose(relu(conv2d(x, w1)), w2, strides=2))
    return conv2d(relu(conv_transpose(a, w3, strides=2)), w4)
  })");
  EXPECT_THAT(result_types(program), ElementsAre("f32[1, 4, 4, 5]", "f32[1, 8, 8, 6]",
                                                 "f32[1, 17, 17, 7]", "f32[1, 2, 17, 17]"));
}

TEST(Layout, LeavesALoneConvolutionAndMatrixProducts) {
  const Program lone =
      optimized("fn main(x: f32[1, 3, 6, 6], w: f32[5, 3, 3, 3]) { return relu(conv2d(x, w)) }");
  const Kernel kernel = kernels_of(lone).at(0);
  for (const Stage& stage : kernel.stages) EXPECT_EQ(to_text(stage.type()), "f32[1, 5, 4, 4]");
  EXPECT_THAT(result_types(optimized("fn main(x: f32[1, 3, 4], y: f32[1, 4, 5], w: f32[5, 2]) { "
                                     "return matmul(matmul(x, y), w) }")),
              ElementsAre("f32[1, 3, 5]", "f32[1, 3, 2]"));
}

TEST(Layout, LeavesANarrowProductForEachHead) {
  EXPECT_THAT(
      result_types(optimized("fn main(x: f32[1, 3, 9, 4], w: f32[3, 4, 5], v: f32[1, 3, 5, 2]) "
                             "{ y = matmul(x, w)\n return matmul(y, v), sum(y, axis=2) }")),
      testing::Contains("f32[1, 3, 9, 5]"));
}

TEST(Layout, PadsManyChannelsOfBytesWithTheChannelsLast) {
  const Program program = optimized(R"(
    kernel conv(x: i8[1, 16, 4], w: i8[2, 16, 3]) -> (y: i32[1, 2, 4]) {
      padded[n < 1, c < 16, i < 6] = select(1 <= i & i < 5, x[n, c, i - 1], i8(0))
      y[n, f, i] = sum(i32(padded[n, c, i + r]) * i32(w[f, c, r]) for c < 16, r < 3)
    }
    fn main(x: i8[1, 16, 4], w: i8[2, 16, 3]) { return conv(x, w) })");
  EXPECT_EQ(to_text(kernels_of(program).at(0).stages[0].type()), "i8[1, 6, 16]");
  EXPECT_THAT(result_types(program), ElementsAre("i32[1, 2, 4]"));
}

TEST(Layout, PassesThroughGroupsAndFusesDepthwise) {
  const Program program = optimized(
      R"(fn main(x: f32[1, 4, 5, 5], w1: f32[6, 2, 3, 3], w2: f32[8, 6, 1, 1], w3: f32[8, 1, 3, 3], w4: f32[2, 8, 1, 1]) {
    a = relu(conv2d(x, w1, groups=2, padding=1))
    b = relu(conv2d(relu(conv2d(a, w2)), w3, groups=8, padding=1))
    return conv2d(b, w4)
  })");
  EXPECT_THAT(result_types(program),
              ElementsAre("f32[1, 5, 5, 2, 3]", "f32[1, 5, 5, 8]", "f32[1, 2, 5, 5]"));
  EXPECT_THAT(stage_kinds(program), ElementsAre("mrm", "rmmrm", "r"));
}

/// Every statement maps f32[n, 4, 4, 4] values to another, so any can follow any.
std::string random_program(std::mt19937& random, const std::string& batch) {
  const std::vector<std::string> forms = {
      "tanh({0})",
      "{0} + {1}",
      "tanh({0} * {1})",
      "{0} * wc",
      "{0} + wv",
      "conv2d({0}, w3, padding=1) / 4",
      "conv2d({0}, w1, wv) / 2",
      "conv2d({0}, wd, groups=4, padding=1) / 2",
      "conv2d({0}, wg, groups=2)",
      "pool({0}, kind=\"max\", window=3, padding=1)",
      "softmax({0}, axis=1)",
      "softmax({0}, axis=-1)",
      "{0} - mean({1}, axis=[2, 3], keepdims=true)",
      "{0} - max({1}, axis=-1, keepdims=true)",
      "matmul({0}, {1}) / 4",
      "matmul({0}, wm) / 2",
      "permute_dims({0}, axes=[0, 2, 3, 1])",
      "permute_dims({0}, axes=[0, 1, 3, 2])",
      "flip({0}, axis=1)",
      "cumsum({0}, axis=2) / 2",
      "reshape(relu(reshape({0}, shape=[-1, 4, 16])) + reshape(wm, shape=[16]), {2})",
      "reshape(permute_dims(reshape({0}, shape=[-1, 2, 2, 4, 4]), axes=[0, 2, 1, 3, 4]), {2})",
      "reshape(matmul(reshape({0}, shape=[-1, 4]), wm), {2}) + wv",
      "concat(split({0}, sections=2, axis=1).1, split({1}, sections=2, axis=1).0, axis=1)",
      "squeeze(tanh(expand_dims({0}, axis=2)), axis=2)",
      "take({0}, order, axis=3)",
      "if flag {{ relu({0}) }} else {{ conv2d({1}, w1) }}"};
  std::string text = fmt::format(
      "fn main(v0: f32[{}, 4, 4, 4], order: i64[4], flag: bool, wc: f32[4, 1, 1], wv: f32[4], "
      "w3: f32[4, 4, 3, 3], w1: f32[4, 4, 1, 1], wd: f32[4, 1, 3, 3], wg: f32[4, 2, 1, 1], "
      "wm: f32[4, 4]) {{\n",
      batch);
  constexpr size_t count = 10;
  for (size_t i = 1; i <= count; ++i) {
    const std::string first = fmt::format("v{}", i - 1);
    const std::string second = fmt::format("v{}", random() % i);
    text += fmt::format("v{} = {}\n", i,
                        fmt::format(fmt::runtime(forms[random() % forms.size()]), first, second,
                                    "shape=[-1, 4, 4, 4]"));
  }
  return text + fmt::format("return v{}, v{} }}", count, random() % count);
}

TEST(Optimize, KeepsTheMeaningOfRandomPrograms) {
  std::mt19937 random(3);
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    const std::string text = random_program(random, std::array{"1", "2", "n"}[i % 3]);
    EXPECT_NO_THROW(optimized(text)) << text;
    if (i % 2 == 0) {
      EXPECT_NO_THROW(optimized(text, gpu_target())) << text;
    }
  }
}

}  // namespace
}  // namespace hone
