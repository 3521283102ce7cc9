#include <algorithm>
#include <array>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"

namespace hone {
namespace {

constexpr int64_t lowest = Interval{}.low;
constexpr int64_t highest = Interval{}.high;

bool is_unbounded(int64_t bound) { return bound == lowest || bound == highest; }

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  return is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (is_unbounded(a) || is_unbounded(b) || __builtin_mul_overflow(a, b, &product)) {
    return (a < 0) != (b < 0) ? lowest : highest;
  }
  return product;
}

/// Sizes and offsets do not overflow, but the arithmetic of a hash does, and then wraps around.
Interval unless_wrapped(Interval result, Interval a, Interval b, int64_t least_risky) {
  const auto is_risky = [&](int64_t bound) {
    return !is_unbounded(bound) && (bound > least_risky || bound < -least_risky);
  };
  const bool is_open = is_unbounded(result.low) || is_unbounded(result.high);
  return is_open && std::ranges::any_of(std::array{a.low, a.high, b.low, b.high}, is_risky)
             ? Interval{}
             : result;
}

Interval add(Interval a, Interval b) {
  return unless_wrapped({add_bounds(a.low, b.low, lowest), add_bounds(a.high, b.high, highest)}, a,
                        b, int64_t{1} << 61);
}

Interval multiply(Interval a, Interval b) {
  const auto is_a_limit = [](Interval x) { return x.low == x.high && is_unbounded(x.low); };
  if (is_a_limit(a) || is_a_limit(b)) return {};
  const auto [low, high] =
      std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                   multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return unless_wrapped({low, high}, a, b, int64_t{1} << 31);
}

Interval divide(Interval a, Interval b) {
  if (b.low < 0) return {};
  if (b.low != b.high || b.low == 0)
    return {std::min<int64_t>(a.low, 0), std::max<int64_t>(a.high, 0)};
  return {is_unbounded(a.low) ? lowest : floor_div(a.low, b.low),
          is_unbounded(a.high) ? highest : floor_div(a.high, b.low)};
}

Interval remainder(Interval a, Interval b) {
  if (b.low < 0) return {};
  const int64_t high = b.high == highest ? highest : std::max<int64_t>(b.high - 1, 0);
  return {0, a.low >= 0 ? std::min(a.high, high) : high};
}

Interval bounds_of_binary(Op op, Interval a, Interval b) {
  switch (op) {
    case Op::add:
      return add(a, b);
    case Op::sub:
      return add(a, multiply(b, {-1, -1}));
    case Op::mul:
      return multiply(a, b);
    case Op::div:
      return divide(a, b);
    case Op::mod:
      return remainder(a, b);
    case Op::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default:
      return {};
  }
}

}  // namespace

Interval bounds_of(const Expr& expr, const Ranges& ranges) {
  if (is_unwieldy(expr)) return {};
  if (is_binary(expr->op)) {
    return bounds_of_binary(expr->op, bounds_of(expr[0], ranges), bounds_of(expr[1], ranges));
  }
  switch (expr->op) {
    case Op::constant:
      return {expr->integer, expr->integer};
    case Op::variable: {
      const auto found = ranges.find(expr->name);
      return found == ranges.end() ? Interval{0, highest} : found->second;
    }
    case Op::neg:
      return multiply(bounds_of(expr[0], ranges), {-1, -1});
    case Op::select: {
      const Interval a = bounds_of(expr[1], ranges);
      const Interval b = bounds_of(expr[2], ranges);
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    }
    case Op::cast: {
      const DType from = expr[0]->dtype;
      if (is_float(from) || byte_size(from) == 8) return {};
      return {min_value(from)->integer, max_value(from)->integer};
    }
    default:
      return {};
  }
}

}  // namespace hone
