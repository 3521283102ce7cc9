#include "compiler/loops/procedure/indices.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/prove.h"
#include "compiler/kernel/vector_expr.h"

namespace hone::procedure {

// An unknown is a load, of which the prover assumes nothing. It takes a variable not to be
// negative.
Expr Indices::unknown(const Expr& value) {
  if (value->op == Op::constant) return value;
  const Expr named = value->op == Op::variable ? value : builder_.snapshot(value);
  const std::string name = "data." + named->name;
  leaves_.try_emplace(name, Leaf{named, named->lanes, loops_.size()});
  return load(name, named->dtype, {});
}

Expr Indices::open_loop(const Expr& count, bool gathers_checks) {
  const std::string name = "counter." + std::to_string(leaves_.size());
  loops_.push_back({{name, count}, facts_.size(), gathers_checks});
  leaves_[name] = {0, 1, loops_.size()};
  return variable(name);
}

void Indices::place(const Expr& counter, const Expr& first, int lanes) {
  Leaf& leaf = leaves_.at(counter->name);
  leaf.value = first;
  leaf.lanes = lanes;
}

/// An index that moves by equal steps stays in range if it starts and ends there. A call that fails
/// shows no results, so it may as well fail early.
std::optional<Expr> Indices::close_loop() {
  const Loop loop = std::move(loops_.back());
  loops_.pop_back();
  const auto& [counter, count] = loop.axis;
  std::optional<Expr> fails;
  const auto check = [&](const Expr& index, const Expr& extent) {
    if (const std::optional<Expr> bad = check_now(Polynomial(index).to_expr(), extent))
      fails = fails ? math_.apply(Op::bit_or, *fails, *bad) : *bad;
  };
  assuming(less(0, count), [&] {
    for (const auto& [index, extent] : loop.checks) {
      check(substitute(index, {{counter, 0}}), extent);
      check(substitute(index, {{counter, count - 1}}), extent);
      // Long steps could wrap around, back into range.
      if (std::abs(Polynomial(index).coefficient_of(variable(counter))) > 1)
        check(count - 1, extent);
    }
  });
  return fails ? std::optional(math_.apply(Op::bit_and, *fails, emit(less(0, count)))) : fails;
}

void Indices::assuming(const Expr& condition, const std::function<void()>& work) {
  facts_.push_back(condition);
  work();
  facts_.pop_back();
}

bool Indices::is_proved(const Expr& index, const Expr& extent) const {
  std::vector<Axis> axes;
  for (const Loop& loop : loops_) axes.push_back(loop.axis);
  Prover prover(axes);
  for (const Expr& fact : facts_) prover = prover.assuming(fact, true);
  return prover.proves_at_most(0, index) && prover.proves_at_most(index, extent - 1);
}

bool Indices::leave_for_loop(const Expr& index, const Expr& extent) {
  constexpr int64_t longest_step = 1 << 14;  // Times any extent, it fits in 63 bits.
  if (loops_.empty() || !loops_.back().gathers_checks || loops_.back().facts != facts_.size())
    return false;
  Loop& loop = loops_.back();
  const Expr counter = variable(loop.axis.name);
  const Polynomial sum(index);
  const int64_t step = sum.coefficient_of(counter);
  const auto moves = [&](const Leaf& leaf) {
    return leaf.lanes > 1 || leaf.depth >= loops_.size();
  };
  if (step > longest_step || step < -longest_step ||
      any_leaf((sum - Polynomial(counter) * step).to_expr(), moves) || any_leaf(extent, moves))
    return false;
  if (std::ranges::count(loop.checks, std::pair(index, extent)) == 0)
    loop.checks.emplace_back(index, extent);
  return true;
}

std::optional<Expr> Indices::outside(const Expr& index, const Expr& extent) {
  if (is_proved(index, extent) || leave_for_loop(index, extent)) return std::nullopt;
  return check_now(index, extent);
}

/// Compared without a sign, a negative index is past every extent.
std::optional<Expr> Indices::check_now(const Expr& index, const Expr& extent) {
  if (is_proved(index, extent)) return std::nullopt;
  const Expr limit =
      math_.reinterpret(DType::u64, emit(bounds_of(extent).low >= 0 ? extent : maximum(extent, 0)));
  return math_.apply(Op::less_equal, limit, math_.reinterpret(DType::u64, emit(index)));
}

bool Indices::any_leaf(const Expr& term, const std::function<bool(const Leaf&)>& holds) const {
  if (const auto leaf = leaves_.find(term->name); leaf != leaves_.end()) return holds(leaf->second);
  return std::ranges::any_of(term->args, [&](const Expr& arg) { return any_leaf(arg, holds); });
}

int Indices::lanes() const {
  int most = 1;
  for (const Loop& loop : loops_) most = std::max(most, leaves_.at(loop.axis.name).lanes);
  return most;
}

bool Indices::varies(const Expr& term) const {
  return any_leaf(term, [](const Leaf& leaf) { return leaf.lanes > 1; });
}

bool Indices::is_row(const Expr& term) const {
  return std::ranges::any_of(loops_, [&](const Loop& loop) {
    const Expr counter = variable(loop.axis.name);
    return varies(counter) && !varies(Polynomial(term - counter).to_expr());
  });
}

Expr Indices::with_values(const Expr& term) const {
  return rewrite(term, [&](const Expr& node) {
    const auto leaf = leaves_.find(node->name);
    return leaf == leaves_.end() ? node : leaf->second.value;
  });
}

Expr Indices::emit(const Expr& term) {
  if (const auto found = leaves_.find(term->name); found != leaves_.end()) {
    const auto& [value, lanes, depth] = found->second;
    return value->lanes == lanes
               ? builder_.bind(value)
               : math_.apply(Op::add, builder_.bind(value), lane_index(DType::i64, lanes));
  }
  if (is_arithmetic(term) && !varies(term))
    return builder_.bind_sum_and_quotients(Polynomial(with_values(term)));
  std::vector<Expr> args;
  for (const Expr& arg : term->args) args.push_back(emit(arg));
  if (term->op == Op::cast) return math_.convert(term->dtype, args[0]);
  if (term->op == Op::select) return math_.choose(args[0], args[1], args[2]);
  if (args.empty()) return term;
  return args.size() == 1 ? math_.apply(term->op, args[0])
                          : math_.apply(term->op, args[0], args[1]);
}

Expr Indices::emit_address(const Expr& term) {
  const Polynomial sum(with_values(Polynomial(term).to_expr()));
  const Expr base = builder_.bind_sum_and_quotients(sum.without_constant());
  return sum.constant() == 0 ? base : base + sum.constant();
}

}  // namespace hone::procedure
