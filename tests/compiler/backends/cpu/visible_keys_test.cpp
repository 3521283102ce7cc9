#include <gtest/gtest.h>

#include <cmath>

#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/hidden_keys.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

/// `score` is written in `dots[i, j]`, and `weight` in `s[i, j]` and `peak[i]`.
Kernel attention(const std::string& score, const std::string& weight = "exp(s[i, j] - peak[i])") {
  return parse_kernel(fmt::format(R"(
    kernel a<shift>(q: f32[n, 8], k: f32[m, 8], v: f32[m, 8]) -> (y: f32[n, 8]) {{
      dots[i < n, j < m] = sum(q[i, r] * k[j, r] for r < 8)
      s[i < n, j < m] = {}
      peak[i < n] = max(s[i, r] for r < m)
      w[i < n, j < m] = {}
      total[i < n] = sum(w[i, r] for r < m)
      mixed[i < n, d < 8] = sum(w[i, r] * v[r, d] for r < m)
      y[i, d] = mixed[i, d] / total[i]
    }})",
                                  score, weight));
}

Schedule in_pieces(const std::string& loops = "i/5, i/2, r/2", const std::string& pack = "") {
  return parse_schedule(fmt::format(R"(
    stage dots at mixed:1 loops i/1, j/16, r/1 vector j/8 {}  epilogue s
    stage peak at mixed:1 loops i/1, r/8 vector r/8
    stage w at mixed:1 loops i/1, j/8 vector j/8
    stage total at mixed:1 loops i/1, r/8 vector r/8
    stage mixed loops {} vector d/8  epilogue y)",
                                    pack, loops));
}

constexpr const char* causal = "select(j <= i + shift, dots[i, j], -inf)";
constexpr const char* window = "select(j > i + shift - 9 & j <= i + shift - 3, dots[i, j], -inf)";
constexpr const char* added = "dots[i, j] * 0.5 + select(j > i + shift, -inf, 0.0)";

TEST(HiddenKeys, ChangeNoResultEvenIfTheyAreNotFinite) {
  const std::vector<std::pair<const char*, Schedule>> cases{
      {causal, in_pieces("i/5, r/7, i/2, r/2")},
      {window, in_pieces("parallel i/5, i/2, r/2", "pack k at mixed:1")},
      {added, in_pieces()}};
  for (const auto& [score, schedule] : cases) {
    const Kernel kernel = attention(score);
    for (const int64_t shift : {0, 21}) {
      const Bindings sizes{{"n", 23}, {"m", 41}, {"shift", shift}};
      const Computation run = compiled_function(kernel, schedule, host_target(), sizes);
      std::mt19937_64 random(1);
      const std::vector<Tensor> inputs = random_inputs(kernel, sizes, random);
      EXPECT_TRUE(agree(run(inputs), interpret(kernel, inputs, sizes))) << score;
      for (const Tensor& input : inputs) {
        for (const int64_t place : {int64_t{9}, input.element_count() - 1}) {
          const float before = std::exchange(input.elements<float>()[place], INFINITY);
          EXPECT_TRUE(agree(run(inputs), interpret(kernel, inputs, sizes))) << score;
          input.elements<float>()[place] = before;
        }
      }
    }
  }
}

// Each buffer ends at a page that cannot be read.
TEST(HiddenKeys, AreNotRead) {
  const Kernel kernel = bind_sizes(attention(causal), {{"n", 20}, {"m", 4000}, {"shift", 2}});
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  const std::vector<Tensor> expected = interpret(kernel, inputs, {});
  const Tensor first_keys(DType::f32, {23, 8});
  std::ranges::copy(inputs[1].elements<float>().first(23 * 8),
                    first_keys.elements<float>().begin());
  inputs[1] = first_keys;
  EXPECT_TRUE(agree(run_compiled(kernel, in_pieces(), host_target(), inputs), expected));
}

TEST(HiddenKeys, AreOnlyThoseThatCannotCount) {
  const auto are_found = [](const Kernel& kernel) {
    const Structure structure = structure_of(kernel, in_pieces().stages);
    return hidden_keys(structure, structure.nests.back()).has_value();
  };
  for (const char* score : {causal, window, added}) EXPECT_TRUE(are_found(attention(score)));
  for (const char* score : {"select(j <= i + shift, dots[i, j], -1e30)",
                            "select(j <= i + shift | j % 4 == 0, dots[i, j], -inf)",
                            "dots[i, j] * 1e30 + select(j > i + shift, -inf, 0.0)"})
    EXPECT_FALSE(are_found(attention(score))) << score;
  EXPECT_FALSE(are_found(attention(causal, "exp(peak[i] - s[i, j])")));
  EXPECT_FALSE(are_found(attention(causal, "exp(s[i, j] - peak[i]) + 0.5")));
}

}  // namespace
}  // namespace hone
