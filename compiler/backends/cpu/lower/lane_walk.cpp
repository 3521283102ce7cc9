#include "compiler/backends/cpu/lower/lane_walk.h"

#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

class Straightener {
 public:
  struct Line {
    Expr first;
    int64_t stride;
  };

  Straightener(const Expr& lane, int lanes) : lane_(lane), last_lane_(lanes - 1) {}

  const Expr& holds() const { return holds_; }

  std::optional<Line> line_of(const Expr& index) {
    const Polynomial sum(index);
    Line total{sum.constant(), 0};
    for (const Polynomial::Term& term : sum.terms()) {
      const Expr product = Polynomial(Polynomial::Term{term.atoms, 1}).to_expr();
      const std::optional<Line> part = line_of_product(product);
      if (!part) return std::nullopt;
      total = {total.first + part->first * term.coefficient,
               total.stride + part->stride * term.coefficient};
    }
    return total;
  }

 private:
  Expr last_of(const Line& line) const { return line.first + line.stride * last_lane_; }

  /// A line that is within bounds at both ends is within them throughout.
  std::optional<Line> line_of_product(const Expr& product) {
    if (product == lane_) return Line{0, 1};
    if (!variables_of(product).contains(lane_->name)) return Line{product, 0};
    const Op op = product->op;
    if (op != Op::mod && op != Op::min && op != Op::max) return std::nullopt;
    std::optional<Line> a = line_of(product[0]);
    std::optional<Line> b = line_of(product[1]);
    if (!a || !b) return std::nullopt;
    if (op == Op::mod) {
      if (a->stride != 1 || b->stride != 0) return std::nullopt;
      const Line rest{a->first % b->first, 1};
      holds_ = holds_ & less(last_of(rest), b->first);
      return rest;
    }
    if (a->stride < b->stride) std::swap(a, b);
    const auto [low, high] = op == Op::min ? std::pair(*a, *b) : std::pair(*b, *a);
    holds_ = holds_ & less_equal(low.first, high.first) & less_equal(last_of(low), last_of(high));
    return a;
  }

  const Expr& lane_;
  int64_t last_lane_;
  Expr holds_ = boolean(true);
};

}  // namespace

bool is_consecutive_along(const Expr& index, const std::string& axis) {
  const Polynomial rest = Polynomial(index) - Polynomial(variable(axis));
  return !variables_of(rest.to_expr()).contains(axis);
}

std::optional<std::vector<int64_t>> lane_offsets(const Expr& index, const Expr& lane, int lanes,
                                                 const LoopBuilder& builder) {
  const auto at = [&](int number) { return substitute(index, {{lane->name, number}}); };
  const Expr first = at(0);
  std::vector<int64_t> offsets{0};
  for (int number = 1; number < lanes; ++number) {
    const std::optional<int64_t> offset = builder.simplify(at(number) - first).as_integer();
    if (!offset) return std::nullopt;
    offsets.push_back(*offset);
  }
  return offsets;
}

std::optional<StraightWalk> straight_walk(const Expr& index, const Expr& lane, int lanes,
                                          const LoopBuilder& builder) {
  Straightener straightener(lane, lanes);
  const auto line = straightener.line_of(index);
  if (!line || line->stride != 1) return std::nullopt;
  const Expr holds = builder.simplify(straightener.holds());
  if (holds == boolean(false)) return std::nullopt;
  return StraightWalk{builder.simplify(line->first), holds};
}

}  // namespace hone
