#include "compiler/kernel/check_indices.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/prove.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Checks the expressions of one scope, at the points where the selects around them lead.
class Checker {
 public:
  Checker(const Kernel& kernel, std::vector<Axis> axes)
      : kernel_(&kernel), axes_(std::move(axes)), prover_(axes_) {}

  Expr check(const Expr& expr) {
    if (expr->args.empty()) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    std::vector<Expr> args;
    for (size_t i = 0; i < expr->args.size(); ++i) {
      if (expr->op == Op::load) {
        args.push_back(check_index(expr[i], kernel_->type_of(expr->name).shape[i], expr->name));
      } else if (expr->op == Op::select && i > 0) {
        args.push_back(check_arm(expr[i], expr[0], i == 1));
      } else {
        args.push_back(check(expr[i]));
      }
    }
    return done_[expr] = expr.with_args(std::move(args));
  }

  Expr check_index(const Expr& index, const Expr& extent, const std::string& tensor) {
    Expr safe = check(index);
    const auto is_empty = [](const Axis& axis) { return axis.extent == 0; };
    if (std::ranges::any_of(axes_, is_empty) ||
        (prover_.proves_at_most(0, index) && prover_.proves_at_most(index, extent - 1))) {
      return safe;
    }
    if (is_always_reached_) refuse_if_outside(index, extent, tensor);
    return checked(safe, extent);
  }

 private:
  Expr check_arm(const Expr& arm, const Expr& condition, bool holds) {
    if (ignores_guards_) return check(arm);
    // Most arms need no guard, and one checker for all of those visits shared parts once.
    if (!unguarded_) {
      unguarded_ = std::make_shared<Checker>(*kernel_, axes_);
      unguarded_->is_always_reached_ = false;
      unguarded_->ignores_guards_ = true;
    }
    if (unguarded_->check(arm) == arm) return arm;
    Checker guarded(*kernel_, axes_);
    guarded.prover_ = prover_.assuming(condition, holds);
    guarded.is_always_reached_ = false;
    guarded.unguarded_ = unguarded_;
    return guarded.check(arm);
  }

  /// Tries the two corners where an affine index is lowest and highest.
  void refuse_if_outside(const Expr& index, const Expr& extent, const std::string& tensor) const {
    // Reading an empty tensor is right if the symbolic extents turn out to be empty too.
    const auto is_symbolic = [](const Axis& axis) { return !axis.extent.as_integer(); };
    if (!loads_of(index).empty() || (extent == 0 && std::ranges::any_of(axes_, is_symbolic)))
      return;
    const Polynomial sum(index);
    for (const bool highest : {false, true}) {
      Bindings corner;
      for (const Axis& axis : axes_) {
        const bool falls = sum.coefficient_of(variable(axis.name)) < 0;
        corner.emplace(axis.name, falls == highest ? 0 : axis.extent - 1);
      }
      const Expr reached = simplify(substitute(index, corner));
      if (prover_.proves_at_most(reached, -1) || prover_.proves_at_most(extent, reached)) {
        throw InputError(
            "the index {} of '{}' reaches {}, but its extent is {}; guard it with select, or "
            "clamp it with min and max",
            to_text(index), tensor, to_text(reached), to_text(extent));
      }
    }
  }

  const Kernel* kernel_;
  std::vector<Axis> axes_;
  Prover prover_;
  bool is_always_reached_ = true;
  bool ignores_guards_ = false;
  std::shared_ptr<Checker> unguarded_;
  std::unordered_map<Expr, Expr, ExprHash> done_;
};

}  // namespace

Stage check_indices(const Kernel& kernel, const Stage& stage) {
  Stage result = stage;
  std::vector<Axis> axes = stage.axes;
  if (stage.kind == Stage::Kind::scatter) {
    Checker inner(kernel, stage.inner_axes);
    for (size_t i = 0; i < axes.size(); ++i) {
      result.positions[i] = inner.check_index(stage.positions[i], axes[i].extent, stage.name);
    }
    result.update = inner.check(stage.update);
  } else {
    axes.insert(axes.end(), stage.inner_axes.begin(), stage.inner_axes.end());
  }
  result.value = Checker(kernel, axes).check(stage.value);
  return result;
}

Kernel check_indices(const Kernel& kernel) {
  Kernel result = kernel;
  for (Stage& stage : result.stages) stage = check_indices(kernel, stage);
  return result;
}

}  // namespace hone
