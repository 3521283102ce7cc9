#include "compiler/kernel/check_indices.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// What becomes of a stage that reads `x: f32[extent]` and `p: i64[n]`.
std::string verdict(std::string_view extent, std::string_view axes, std::string_view value) {
  const Kernel kernel = parse_kernel(fmt::format(
      "kernel k<m>(x: f32[{}], p: i64[n]) -> () {{ y[{}] = {} }}", extent, axes, value));
  try {
    return check_indices(kernel) == kernel ? "proved" : "checked";
  } catch (const InputError&) {
    return "refused";
  }
}

TEST(CheckIndices, ProvesTheUsualAccesses) {
  EXPECT_EQ(verdict("n", "i < n", "x[n - 1 - i]"), "proved");
  EXPECT_EQ(verdict("n", "i < (n - 3) / 2 + 1, r < 3", "x[2 * i + r]"), "proved");
  EXPECT_EQ(verdict("m * n", "i < m, j < n", "x[i * n + j]"), "proved");
  EXPECT_EQ(verdict("m", "i < m * n", "x[i / n]"), "proved");
  EXPECT_EQ(verdict("n", "i < m * n", "x[i % n]"), "proved");
  EXPECT_EQ(verdict("n", "i < n + 2", "select(1 <= i < n + 1, x[i - 1], 0)"), "proved");
  EXPECT_EQ(verdict("n", "i < n + 2", "select(i == 0 or i > n, 0, x[i - 1])"), "proved");
  EXPECT_EQ(verdict("n", "i < m + n", "select(i < m, 0, x[i - m])"), "proved");
  EXPECT_EQ(verdict("n", "i < n", "x[min(max(i - 2, 0), n - 1)]"), "proved");
  EXPECT_EQ(verdict("n", "i < n", "x[min(max(p[i], 0), n - 1)]"), "proved");
  EXPECT_EQ(verdict("n", "i < n", "select(0 <= p[i] < n, x[p[i]], 0)"), "proved");
  EXPECT_EQ(verdict("256", "i < n", "x[i64(u8(p[i]))]"), "proved");
  EXPECT_EQ(verdict("n", "i < n", "x[checked(p[i], n)]"), "proved");
}

TEST(CheckIndices, ChecksOrRefusesTheRest) {
  EXPECT_EQ(verdict("n", "i < n", "x[p[i]]"), "checked");
  EXPECT_EQ(verdict("n", "i < m", "x[i]"), "checked");
  EXPECT_EQ(verdict("n", "", "x[0]"), "checked");
  EXPECT_EQ(verdict("0", "i < m", "x[i]"), "checked");
  EXPECT_EQ(verdict("n", "i < m", "x[i % n]"), "checked");
  EXPECT_EQ(verdict("n", "i < n + 2", "select(i >= 1, x[i - 1], 0)"), "checked");
  EXPECT_EQ(verdict("n", "i < n", "select(p[i] >= 0 and p[i] + 5 < n, x[p[i]], 0)"), "checked");
  EXPECT_EQ(verdict("n", "i < n", "x[min(abs(p[i]), n - 1)]"), "checked");
  EXPECT_EQ(verdict("n", "i < n", "x[i + 1]"), "refused");
  EXPECT_EQ(verdict("8", "i < 8, r < 3", "x[i - r]"), "refused");
}

std::string random_index(std::mt19937& random, int depth) {
  const std::vector<std::string> leaves = {"i", "i", "j", "n", "m", "1", "2", "3"};
  const std::vector<std::string> forms = {"({0} + {1})",
                                          "({0} - {1})",
                                          "({0} * {1})",
                                          "({0} / 2)",
                                          "({0} / {1})",
                                          "({0} % {1})",
                                          "min({0}, {1})",
                                          "max({0}, {1})",
                                          "min({0}, n - 1)",
                                          "max({0}, 0)",
                                          "abs({0})",
                                          "select({0} < {1}, {0}, i)",
                                          "select({0} != {1}, j, {1})"};
  if (depth == 0) return leaves[random() % leaves.size()];
  const std::string first = random_index(random, depth - 1);
  const std::string second = random_index(random, static_cast<int>(random() % depth));
  return fmt::format(fmt::runtime(forms[random() % forms.size()]), first, second);
}

// The interpreter throws `BrokenInvariant` for an access out of bounds that nothing checks.
TEST(CheckIndices, NeverTrustsAnIndexThatLeavesItsTensor) {
  std::mt19937 random(1);
  int proved = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::string guard = random_index(random, 1);
    const std::string index = random_index(random, 1 + round % 3);
    const Kernel kernel = parse_kernel(fmt::format(
        "kernel k(x: f32[n]) -> (y: f32[n, m]) {{ y[i, j] = select({} < n, x[{}], 0) }}", guard,
        index));
    if (check_indices(kernel) != kernel) continue;
    ++proved;
    for (const int64_t n : {0, 1, 2, 5}) {
      for (const int64_t m : {1, 3, 7}) {
        ASSERT_NO_THROW(interpret(kernel, {Tensor(DType::f32, {n})}, {{"m", m}}))
            << to_text(kernel);
      }
    }
  }
  EXPECT_GT(proved, 200);
}

}  // namespace
}  // namespace hone
