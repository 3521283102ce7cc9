#include "compiler/loops/loop_builder.h"

#include <algorithm>
#include <utility>

namespace hone {

Expr LoopBuilder::new_variable(const std::string& hint, const Expr& like) {
  std::string name = hint + "." + std::to_string(ages_.size());
  ages_.emplace(name, ages_.size() + 1);
  return Expr(
      {.op = Op::variable, .dtype = like->dtype, .lanes = like->lanes, .name = std::move(name)});
}

size_t LoopBuilder::newest_in(const Expr& expr) const {
  const auto found = expr->op == Op::variable ? ages_.find(expr->name) : ages_.end();
  size_t newest = found == ages_.end() ? 0 : found->second;
  for (const Expr& arg : expr->args) newest = std::max(newest, newest_in(arg));
  return newest;
}

Expr LoopBuilder::oldest_first(const Polynomial& sum) const {
  std::vector<Expr> terms;
  for (const Polynomial::Term& term : sum.terms()) terms.push_back(Polynomial(term).to_expr());
  std::ranges::stable_sort(terms, {}, [&](const Expr& term) { return newest_in(term); });
  Expr total = sum.constant();
  for (const Expr& term : terms) total = total == 0 ? term : total + term;
  return total;
}

Expr LoopBuilder::bind_sum(const Polynomial& sum) { return bind(oldest_first(sum)); }

Expr LoopBuilder::bind_sum_and_quotients(const Polynomial& sum) {
  return bind(rewrite(oldest_first(sum), [&](const Expr& node) {
    return node->op == Op::div || node->op == Op::mod || node->op == Op::min ? bind(node) : node;
  }));
}

Expr LoopBuilder::bind(const Expr& value) {
  if (value->args.empty() || (value->op == Op::broadcast && value[0]->op == Op::constant))
    return value;
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.bound.find(value); found != scope.bound.end())
      return found->second;
  }
  Expr name = snapshot(value);
  scopes_.back().bound.emplace(value, name);
  return name;
}

Expr LoopBuilder::bind_index(const Expr& value, Interval range) {
  if (value->args.empty()) return value;
  Expr name = bind(value);
  assume(name, range);
  return name;
}

Expr LoopBuilder::new_register(const Expr& initial) {
  Expr name = new_variable("reg", initial);
  add({Assign{name, initial}});
  return name;
}

Expr LoopBuilder::snapshot(const Expr& reg) {
  Expr name = new_variable("v", reg);
  add({Let{name, reg}});
  return name;
}

Expr LoopBuilder::new_index(const std::string& hint, Interval range) {
  Expr name = new_variable(hint, 0);
  assume(name, range);
  return name;
}

void LoopBuilder::loop(const std::string& hint, const Expr& count,
                       const std::function<void(const Expr&)>& body, bool double_buffers) {
  const Expr trips = simplify(count);
  const int64_t most = bounds(trips).high;
  if (most < 1) return;
  if (most == 1) {
    branch(less(0, trips), [&] { body(0); });
    return;
  }
  const Expr counter = new_index(hint, {0, most == Interval{}.high ? most : most - 1});
  Body steps = collect([&] { body(counter); });
  add({For{.counter = counter,
           .count = trips,
           .body = std::move(steps),
           .double_buffers = double_buffers}});
}

void LoopBuilder::branch(const Expr& condition, const std::function<void()>& then,
                         const std::function<void()>& otherwise) {
  const Expr test = simplify(condition);
  if (const auto known = test.as_integer()) {
    (*known != 0 ? then : otherwise)();
    return;
  }
  add({Branch{test, collect(then), collect(otherwise)}});
}

Body LoopBuilder::collect(const std::function<void()>& emit) {
  scopes_.emplace_back();
  emit();
  Body body = std::move(scopes_.back().body);
  scopes_.pop_back();
  return body;
}

}  // namespace hone
