#include "compiler/kernel/steps.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/tuple.h"

namespace hone {
namespace {

std::set<std::string> tensors_in(const Expr& expr) {
  std::set<std::string> names;
  for (const Expr& access : loads_of(expr)) names.insert(access->name);
  return names;
}

/// Whether a select has no jump where its condition changes, as far as its form shows.
bool is_continuous(const Expr& choice) {
  const std::set<std::string> tested = tensors_in(choice[0]);
  const auto follows_the_test = [&](const Expr& arm) {
    const auto is_tested = [&](const std::string& name) { return tested.contains(name); };
    return std::ranges::any_of(tensors_in(arm), is_tested) ||
           std::ranges::count(choice[0]->args, arm) > 0;
  };
  return follows_the_test(choice[1]) && follows_the_test(choice[2]);
}

bool rounds(const Expr& node) {
  return node->op == Op::floor || node->op == Op::ceil || node->op == Op::round ||
         (node->op == Op::cast && !(is_float(node->dtype) && is_float(node[0]->dtype)));
}

bool combines_in_steps(const Stage& stage) {
  if (stage.combiner != Combiner::tuple) return false;
  bool found = false;
  const auto look_at = [&](const Expr& node) {
    found = found || rounds(node) || (node->op == Op::select && !is_continuous(node));
  };
  for_each_node(merge_of(stage.tuple), look_at);
  for_each_node(stage.tuple.result, look_at);
  return found;
}

bool sums_products(const Stage& stage) {
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         stage.value->op == Op::mul && stage.value[0] != stage.value[1] &&
         !loads_of(stage.value[0]).empty() && !loads_of(stage.value[1]).empty();
}

}  // namespace

std::set<std::string> tensors_before_steps(const Kernel& kernel, std::set<std::string> outputs) {
  std::set<std::string> found = std::move(outputs);
  const auto look_at = [&](const Expr& node) {
    if (node->op == Op::select && !is_continuous(node)) found.merge(tensors_in(node[0]));
    if (rounds(node)) found.merge(tensors_in(node));
  };
  for (size_t i = kernel.stages.size(); i-- > 0;) {
    const Stage& stage = kernel.stages[i];
    const bool hands_on = !is_float(stage.value->dtype) || combines_in_steps(stage) ||
                          (found.contains(stage.name) && !sums_products(stage));
    for (const Expr& expr : stage.expressions()) {
      if (hands_on) {
        found.merge(tensors_in(expr));
      } else {
        for_each_node(expr, look_at);
      }
    }
  }
  return found;
}

}  // namespace hone
