#include "compiler/graph/sources.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiler/passes/optimize.h"
#include "tests/compiler/passes/inspect.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// For each kernel call after the passes, its operators and their lines: "matmul:2 relu:3".
std::vector<std::string> traced(const std::string& text, const Target& target = {}) {
  std::vector<std::string> calls;
  for_each_node(optimize(with_weights(text), target).functions.back().body, [&](const Node& node) {
    if (!std::holds_alternative<KernelCall>(node.operation)) return;
    std::vector<std::string> words;
    for (const auto& [op, name] : node.sources) words.push_back(op + ":" + name.substr(5));
    calls.push_back(fmt::to_string(fmt::join(words, " ")));
  });
  return calls;
}

TEST(Sources, OfAFusedKernelAreAllThatItTookIn) {
  EXPECT_THAT(traced(R"(fn main(x: f32[4, 8], w: f32[8, 8]) {
    # A comment counts as a line.
    a = matmul(x, w)
    b = relu(a)
    return b, matmul(b, w) + x })"),
              ElementsAre("matmul:3 relu:4", "matmul:5 +:5"));
}

TEST(Sources, OfAViewGoToEachReader) {
  EXPECT_THAT(traced(R"(fn main(x: f32[8, 8], y: f32[8, 8]) {
    t = permute_dims(x, axes=[1, 0])
    a = matmul(t, y)
    b = matmul(y, t)
    return a, b })"),
              ElementsAre("permute_dims:2 matmul:3", "permute_dims:2 matmul:4"));
}

TEST(Sources, SurviveAReshapeThatMoves) {
  EXPECT_THAT(traced(R"(fn main(x: f32[4, 8], w: f32[8, 6]) {
    a = matmul(x, w)
    b = reshape(a, shape=[4, 2, 3])
    return exp(b) })"),
              ElementsAre("matmul:2 exp:4"));
}

TEST(Sources, OfADuplicateDoNotPassToItsReader) {
  EXPECT_THAT(traced(R"(fn main(x: f32[8, 8], y: f32[8, 8]) {
    a = matmul(x, y)
    b = matmul(x, y)
    return a, exp(b) })"),
              ElementsAre("matmul:2", "exp:4"));
}

TEST(Sources, OfAnInlinedFunctionAreItsOwnLines) {
  EXPECT_THAT(traced(R"(fn layer(x: f32[8, 8]) -> f32[8, 8] {
      return relu(matmul(x, x)) }
    fn main(x: f32[8, 8], c: bool) {
      return if c { layer(x) } else {
        exp(x) } })"),
              ElementsAre("matmul:2 relu:2", "exp:5"));
}

TEST(Sources, OfMergedProductsStayWithThem) {
  EXPECT_THAT(traced(R"(fn main(x: f32[n, 64], w1: f32[64, 64], w2: f32[64, 64]) {
    q = matmul(x, w1)
    k = matmul(x, w2)
    return dense(q, k) })",
                     gpu_target()),
              ElementsAre("matmul:2 matmul:3", "dense:4"));
}

TEST(Sources, OfACopyThatAPassAddsAreItsReaders) {
  EXPECT_THAT(traced(R"(fn main(x: f16[n, 3, 64, 64], w: f16[64, 3, 3, 3]) {
    return conv2d(x, w, padding=1) })",
                     gpu_target()),
              ElementsAre("conv2d:2", "conv2d:2"));
}

TEST(Sources, OfANamedValueCanBeLookedUp) {
  const Program program = parse_program("fn main(x: f32[4]) {\n a = exp(x)\n return -a }");
  EXPECT_THAT(sources_of(program.functions[0], "a"), ElementsAre(SourceNode{"exp", "line 2"}));
  EXPECT_THAT(sources_of(program.functions[0], "x"), IsEmpty());
}

}  // namespace
}  // namespace hone
