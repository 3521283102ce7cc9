#include "compiler/schedule/ragged_tests.h"

#include <algorithm>

#include "compiler/schedule/nest.h"

namespace hone {
namespace {

void add_tests(const Stage& stage, const Expr& condition, std::vector<Expr>& tests) {
  if (condition->op == Op::bit_and) {
    add_tests(stage, condition[0], tests);
    add_tests(stage, condition[1], tests);
    return;
  }
  if (condition->op != Op::less || condition[0]->op != Op::variable || is_data_free(condition[1]))
    return;
  // An axis of known extent may lie in the register tile whole, with no loop to shorten.
  const auto axis = std::ranges::find(stage.inner_axes, condition[0]->name, &Axis::name);
  if (axis != stage.inner_axes.end() && !axis->extent.as_integer()) tests.push_back(condition);
}

}  // namespace

std::vector<Expr> ragged_tests(const Stage& stage, const Expr& term) {
  std::vector<Expr> tests;
  if (stage.kind == Stage::Kind::reduce && term->op == Op::select &&
      term[2] == identity_of(stage.combiner, term->dtype)) {
    add_tests(stage, term[0], tests);
  }
  return tests;
}

}  // namespace hone
