#include "compiler/backends/gpu/space/summary.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/kernel/polynomial.h"
#include "compiler/loops/gpu_program.h"

namespace hone::gpu {
namespace {

double instructions_for(const Expr& node) {
  switch (node->op) {
    case Op::constant:
    case Op::load:
    case Op::read:
    case Op::bitcast:
      return 0;
    case Op::add:
      return node[0]->op == Op::mul || node[1]->op == Op::mul ? 0 : 1;
    case Op::select:  // A tile settles the cases of a transform.
      return node[0]->op == Op::equal && is_data_free(node[0]) ? 0 : 1;
    case Op::div:
    case Op::sqrt:
    case Op::exp:
      return 12;
    case Op::tanh:
    case Op::erf:
    case Op::log:
      return 25;
    case Op::pow:
      return node[1]->op == Op::constant ? 2 : 200;
    default:
      return (node->op >= Op::sin && node->op <= Op::atanh) || node->op == Op::mod ? 100 : 1;
  }
}

class Summarizer {
 public:
  Summarizer(const std::vector<Axis>& axes, const Bindings& sizes)
      : axes_(axes), sizes_(sizes), ranges_(ranges_of(axes)) {}

  Summary run(const Expr& expr) {
    const std::set<std::string> used = variables_of(expr);
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (used.contains(axes_[axis].name)) summary_.axes |= only(axis);
    }
    visit(expr);
    return summary_;
  }

 private:
  /// Returns the axes along which neighbouring points differ.
  AxisSet visit(const Expr& expr) {
    if (const auto found = visited_.find(expr); found != visited_.end()) return found->second;
    AxisSet moving = expr->op == Op::load ? ~AxisSet{0} : 0;
    if (is_data_free(expr)) {
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        if (stride_of(expr, axis) != 0) moving |= only(axis);
      }
      return visited_[expr] = moving;
    }
    for (const Expr& arg : expr->args) moving |= visit(arg);
    if (expr->op == Op::read) summary_.reads.push_back(walk_of(expr));
    auto same = std::ranges::find(summary_.work, moving, &Work::axes);
    if (same == summary_.work.end()) same = summary_.work.insert(same, {moving, 0});
    same->instructions += instructions_for(expr);
    return visited_[expr] = moving;
  }

  int64_t stride_of(const Expr& index, size_t axis) const {
    const std::set<std::string> used = variables_of(index);
    if (!used.contains(axes_[axis].name)) return 0;
    Bindings place;
    for (const std::string& name : used) place[name] = planned_extent(variable(name), sizes_);
    for (const Axis& each : axes_) place[each.name] = 0;
    const Expr first = cast(DType::i64, substitute(index, place));
    place[axes_[axis].name] = 1;
    const Expr step = simplify(cast(DType::i64, substitute(index, place)) - first);
    return std::abs(step.as_integer().value_or(Walk::unknown_stride));
  }

  /// Whether every aligned run of `lanes` along the axis is one aligned vector under one guard.
  bool is_vector(const Expr& read, size_t axis, int64_t lanes) const {
    const std::string& name = axes_[axis].name;
    if (simplify(axes_[axis].extent % lanes) != 0) return false;
    Ranges ranges = ranges_;
    if (ranges.contains(name)) ranges[name].high /= lanes;
    const auto at = [&](const Expr& expr, int64_t lane) {
      return simplify(substitute(expr, {{name, variable(name) * lanes + lane}}), ranges);
    };
    const Polynomial first(at(read[0], 0));
    const auto is_aligned = [&](const Polynomial::Term& term) {
      return term.coefficient % lanes == 0;
    };
    return first.constant() % lanes == 0 && std::ranges::all_of(first.terms(), is_aligned) &&
           Polynomial(at(read[0], lanes - 1)) - first == Polynomial(lanes - 1) &&
           at(read[1], 0) == at(read[1], lanes - 1);
  }

  Walk walk_of(const Expr& read) const {
    Walk walk{read->name, byte_size(read->dtype)};
    walk.is_guarded = read[1].as_integer() != 1;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      walk.strides.push_back(stride_of(read[0], axis));
      int64_t lanes = walk.strides.back() == 1 ? widest_vector_bytes / walk.element_bytes : 1;
      for (lanes = std::min<int64_t>(lanes, 4); lanes > 1 && !is_vector(read, axis, lanes);)
        lanes /= 2;
      walk.vectors.push_back(lanes);
    }
    for_each_node(read[0], [&](const Expr& node) {
      if (node->op == Op::div || node->op == Op::mod) ++walk.divisions;
      if (node->op == Op::checked) ++walk.checks;
    });
    return walk;
  }

  const std::vector<Axis>& axes_;
  const Bindings& sizes_;
  Ranges ranges_;
  Summary summary_;
  std::unordered_map<Expr, AxisSet, ExprHash> visited_;
};

}  // namespace

Summary summarize(const Expr& expr, const std::vector<Axis>& axes, const Bindings& sizes) {
  return Summarizer(axes, sizes).run(expr);
}

}  // namespace hone::gpu
