#include "compiler/kernel/simplify.h"

#include <gtest/gtest.h>

#include <random>

namespace hone {
namespace {

const Expr m = variable("m");
const Expr n = variable("n");
const Expr r = variable("r");
const Expr x = variable("x");
const Expr y = variable("y");

TEST(Simplify, AppliesIdentities) {
  EXPECT_EQ(simplify(n % 1), 0);
  EXPECT_EQ(simplify(n / 1), n);
  EXPECT_EQ(simplify(x / 9 - x / 9), 0);
  EXPECT_EQ(simplify(x / 7 * 21 + x % 7 * 3), x * 3);
  EXPECT_EQ(simplify(m * n * 768 / (m * 64)), n * 12);
  EXPECT_EQ(simplify((x + 1) * n), simplify(n + n * x));
}

TEST(Simplify, LeavesADivisionThatItCannotFlip) {
  EXPECT_EQ(simplify(Expr(7) / -2), -4);
  for (const Expr& quotient : {Expr(7) / INT64_MIN, Expr(INT64_MIN) / -2})
    EXPECT_EQ(simplify(quotient), quotient);
}

TEST(Simplify, UsesRanges) {
  EXPECT_EQ(simplify(m % 10, {{"m", {0, 9}}}), m);
  EXPECT_EQ(simplify(m % 10, {{"m", {0, 10}}}), m % 10);
  EXPECT_EQ(simplify((16 * y + r + x) / 16, {{"r", {0, 2}}, {"x", {0, 13}}}), y);
  EXPECT_EQ(simplify((16 * y + x) / 64, {{"x", {0, 15}}}), y / 4);
  EXPECT_EQ(simplify(select(less(x, 14), y, n), {{"x", {0, 13}}}), y);
  EXPECT_EQ(simplify(minimum(n + 3, n + 5)), n + 3);
}

TEST(Expr, ComparesDeeplySharedExpressions) {
  const auto squared_often = [](Expr value) {
    for (int i = 0; i < 100; ++i) value = value * value;
    return value;
  };
  EXPECT_TRUE(squared_often(x + 1) == squared_often(x + 1));
  EXPECT_FALSE(squared_often(x + 1) == squared_often(x + 2));
}

int64_t plain_value(const Expr& e, const std::map<std::string, int64_t>& values) {
  if (e->op == Op::constant) return e->integer;
  if (e->op == Op::variable) return values.at(e->name);
  const int64_t a = plain_value(e[0], values);
  if (e->op == Op::neg) return -a;
  if (e->op == Op::abs) return std::abs(a);
  if (e->op == Op::bit_not) return 1 - a;
  const int64_t b = plain_value(e[1], values);
  if (e->op == Op::select) return a != 0 ? b : plain_value(e[2], values);
  const int64_t rounded_down = b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  const std::map<Op, int64_t> results{{Op::add, a + b},
                                      {Op::sub, a - b},
                                      {Op::mul, a * b},
                                      {Op::div, rounded_down},
                                      {Op::mod, b == 0 ? 0 : a - rounded_down * b},
                                      {Op::trunc_div, b == 0 ? 0 : a / b},
                                      {Op::trunc_mod, b == 0 ? 0 : a % b},
                                      {Op::min, std::min(a, b)},
                                      {Op::max, std::max(a, b)},
                                      {Op::bit_and, a & b},
                                      {Op::bit_or, a | b},
                                      {Op::equal, a == b},
                                      {Op::not_equal, a != b},
                                      {Op::less, a < b},
                                      {Op::less_equal, a <= b}};
  return results.at(e->op);
}

class RandomExprs {
 public:
  int pick(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  Expr index(int depth) {
    if (depth == 0) return one_of<Expr>({x, y, r, n, pick(-9, 20)});
    const Expr a = index(pick(0, depth - 1));
    const Expr b = index(depth - 1);
    const Expr divisor = one_of<Expr>({1, 2, 4, 6, 8, 16, -3, n, n * 2, n + 1});
    switch (pick(0, 8)) {
      case 0:
        return b * one_of<Expr>({2, 4, 8, -4, n}) + a;
      case 1:
      case 2:
        return binary(one_of<Op>({Op::add, Op::sub, Op::mul, Op::min, Op::max}), a, b);
      case 3:
      case 4:
      case 5:
        return binary(one_of<Op>({Op::div, Op::mod, Op::trunc_div, Op::trunc_mod}), b, divisor);
      case 6:
        return b / divisor * divisor * 3 + b % divisor * pick(2, 3);
      case 7:
        return unary(one_of<Op>({Op::neg, Op::abs}), b);
      default:
        return select(condition(depth - 1), a, b);
    }
  }

 private:
  template <typename T>
  T one_of(const std::vector<T>& options) {
    return options[pick(0, static_cast<int>(options.size()) - 1)];
  }

  Expr condition(int depth) {
    if (depth > 0 && pick(0, 2) == 0) {
      const Expr a = ~condition(depth - 1);
      return binary(one_of<Op>({Op::bit_and, Op::bit_or}), pick(0, 1) == 0 ? a : ~a, condition(0));
    }
    const Expr a = index(depth);
    return binary(one_of<Op>({Op::equal, Op::not_equal, Op::less, Op::less_equal}), a,
                  index(depth));
  }

  std::mt19937 random_{1};
};

TEST(Simplify, AgreesWithPlainEvaluationAndStaysWithinItsBounds) {
  RandomExprs random;
  for (int trial = 0; trial < 4000; ++trial) {
    const Ranges ranges{{"x", {0, random.pick(0, 15)}}, {"r", {0, 2}}, {"n", {1, 9}}};
    const Expr expr = random.index(random.pick(1, 4));
    const Expr simplified = simplify(expr, ranges);
    const Interval bounds = bounds_of(expr, ranges);
    for (int sample = 0; sample < 4; ++sample) {
      const std::map<std::string, int64_t> values{
          {"x", random.pick(0, static_cast<int>(ranges.at("x").high))},
          {"y", random.pick(0, 40)},
          {"r", random.pick(0, 2)},
          {"n", random.pick(1, 9)}};
      const int64_t expected = plain_value(expr, values);
      ASSERT_EQ(plain_value(simplified, values), expected) << "trial " << trial;
      ASSERT_TRUE(bounds.low <= expected && expected <= bounds.high) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace hone
