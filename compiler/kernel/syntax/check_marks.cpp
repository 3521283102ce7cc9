#include "compiler/kernel/syntax/check_marks.h"

#include <algorithm>
#include <map>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using Kind = Step::Kind;
using Mark = Step::Mark;
using Names = std::set<std::string>;

/// Such as `total = total + x[i]`.
bool accumulates(const Step& assignment) {
  const Expr& place = assignment.operands[0];
  const Expr& value = assignment.operands[1];
  const bool combines =
      value->op == Op::add || value->op == Op::mul || value->op == Op::min || value->op == Op::max;
  return combines && (value[0] == place || value[1] == place) &&
         !variables_of(value[value[0] == place ? 1 : 0]).contains(place->name);
}

/// Each lane of a vector loop can keep its own part of a sum, if nothing looks at the sum.
void check_outer_scalars(const Step& loop, const Names& inner) {
  std::map<std::string, Op> sums;
  Names otherwise_used;
  for_each_step(loop.body, [&](const Step& step) {
    Names used;
    for (const Expr& operand : step.operands) used.merge(variables_of(operand));
    if (step.kind == Kind::assign && step.operands[0]->op == Op::variable &&
        !inner.contains(step.operands[0]->name)) {
      const std::string& name = step.operands[0]->name;
      if (loop.mark != Mark::vector)
        throw InputError("iterations of a {} loop cannot assign '{}', which is declared outside it",
                         to_string(loop.mark), name);
      const Op op = step.operands[1]->op;
      if (!accumulates(step) || sums.emplace(name, op).first->second != op)
        throw InputError("a vector loop can change '{}' only by one of +, *, min and max", name);
      used.erase(name);
    }
    otherwise_used.merge(used);
  });
  for (const auto& [name, op] : sums) {
    if (otherwise_used.contains(name))
      throw InputError("a vector loop cannot read '{}' while it accumulates it", name);
  }
}

/// Whether another iteration surely reads what one writes, as far as constant distances show.
bool collides(const Expr& written, const Expr& read, const Step& loop, const Names& inner) {
  std::optional<int64_t> distance;
  for (size_t axis = 0; axis < written->args.size(); ++axis) {
    const Polynomial index(written[axis]);
    const Polynomial gap = Polynomial(read[axis]) - index;
    const int64_t stride = index.coefficient_of(variable(loop.name));
    const Expr rest = (index - Polynomial(variable(loop.name)) * stride).to_expr();
    const auto moves = [&](const std::string& name) {
      return name == loop.name || inner.contains(name);
    };
    if (!gap.is_constant() || std::abs(stride) > 1 || !loads_of(rest).empty() ||
        std::ranges::any_of(variables_of(rest), moves))
      return false;
    if (stride == 0 ? gap.constant() != 0
                    : gap.constant() != stride * distance.value_or(stride * gap.constant()))
      return false;
    if (stride != 0) distance = stride * gap.constant();
  }
  return distance.value_or(1) == 1 || distance == -1;
}

void check_elements(const std::vector<Step>& steps, const Step& loop, const Names& inner) {
  for (const Step& step : steps) {
    if (step.kind == Kind::loop) check_elements(step.body, loop, inner);
    if (step.kind != Kind::assign || step.operands[0]->op != Op::load) continue;
    const Expr& place = step.operands[0];
    for (const Expr& read : loads_of(step.operands[1])) {
      if (read->name != place->name || inner.contains(place->name) ||
          !collides(place, read, loop, inner))
        continue;
      throw InputError(
          "this loop cannot be marked {}: one iteration writes {}, and another reads it as {}",
          to_string(loop.mark), to_text(place), to_text(read));
    }
  }
}

void check_vector_body(const Step& loop) {
  for_each_step(loop.body, [](const Step& step) {
    if (step.kind == Kind::array || step.kind == Kind::barrier || step.kind == Kind::prefetch ||
        step.mark == Mark::vector)
      throw InputError("a vector loop can hold no array, barrier, prefetch or other vector loop");
  });
  for_each_node(loop.body, [](const Expr& node) {
    if (node->lanes > 1 || node->op > Op::fma ||
        (node->op == Op::shift_left && is_float(node->dtype)))
      throw InputError("a vector loop works on scalars, and cannot use {}", to_text(node));
  });
}

/// Loops of one mark that hold only each other are one grid.
void check_grid(const Step& loop) {
  const std::vector<Step>& body = loop.body;
  const bool goes_on = body.size() == 1 && body[0].mark == loop.mark;
  const auto is_declaration = [](const Step& step) {
    return step.kind == Kind::array || step.kind == Kind::let;
  };
  if (goes_on) return;
  if (loop.mark == Mark::block) {
    if (body.empty() || body.back().mark != Mark::thread ||
        !std::all_of(body.begin(), body.end() - 1, is_declaration))
      throw InputError("a block loop holds only arrays and lets, and then one thread loop");
    return;
  }
  for_each_step(body, [&](const Step& step) {
    if (step.mark >= Mark::parallel)
      throw InputError("a {} loop can hold another only as its one statement",
                       to_string(loop.mark));
  });
}

}  // namespace

void check_mark(const Step& loop) {
  if (loop.mark < Mark::vector) return;
  const Names inner = names_declared({.steps = loop.body});
  loop.mark == Mark::vector ? check_vector_body(loop) : check_grid(loop);
  check_outer_scalars(loop, inner);
  check_elements(loop.body, loop, inner);
}

}  // namespace hone
