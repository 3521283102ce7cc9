#include "compiler/schedule/hidden_keys.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/edit_kernel.h"

namespace hone {
namespace {

template <typename Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

bool is_number(const Expr& expr, double value) {
  return expr->op == Op::constant && is_float(expr->dtype) && expr->real == value;
}

/// Whether `expr` multiplies by a constant in (0, 1], or divides by the inverse of one.
bool shrinks(const Expr& expr) {
  if ((expr->op != Op::mul && expr->op != Op::div) || expr[1]->op != Op::constant) return false;
  const double factor = expr->op == Op::mul ? expr[1]->real : 1 / expr[1]->real;
  return factor > 0 && factor <= 1;
}

/// Whether `expr` is -inf or NaN.
bool is_lowest(const Expr& expr) {
  if (expr->op == Op::add) return is_lowest(expr[0]) || is_lowest(expr[1]);
  if (expr->op == Op::sub || expr->op == Op::cast || shrinks(expr)) return is_lowest(expr[0]);
  return is_number(expr, -INFINITY);
}

/// Whether `expr` is 0 or NaN, so that adding it twice is the same as adding it once.
bool is_idle(const Expr& expr) {
  if (!is_float(expr->dtype)) return false;
  if (expr->op == Op::exp) return is_lowest(expr[0]);
  if (expr->op == Op::mul) return is_idle(expr[0]) || is_idle(expr[1]);
  if (expr->op == Op::div || expr->op == Op::cast) return is_idle(expr[0]);
  if (expr->op == Op::select) return is_idle(expr[1]) && is_idle(expr[2]);
  return is_number(expr, 0);
}

/// If `test` orders two indices, what is negative exactly where it fails.
std::optional<Polynomial> margin_of(const Expr& test) {
  if ((test->op != Op::less && test->op != Op::less_equal) || test[0]->dtype != DType::i64 ||
      !is_data_free(test))
    return std::nullopt;
  return Polynomial(test[1] - test[0] - (test->op == Op::less ? 1 : 0));
}

Polynomial opposite_of(const Polynomial& margin) { return Polynomial(-1) - margin; }

/// Restates the reductions that one element of the host needs in the host's own axes.
class Finder {
 public:
  Finder(const Structure& structure, const Nest& host, const Expr& key_count)
      : structure_(structure), axes_(host.stage.axes), found_{{"key.", key_count}} {
    const Expr element = load(host.tensor, host.dtype(), variables_for(axes_));
    axes_.push_back(found_.keys);
    visit(opened(element));
  }

  std::optional<HiddenKeys> run() && {
    const auto is_cut = [&](const std::string& name) { return found_.reductions.contains(name); };
    if (is_too_long_ || std::ranges::any_of(whole_, is_cut)) return std::nullopt;
    for (const Polynomial& margin : margins()) {
      factors_ = found_.factors;
      const auto is_alike = [&](const Term& term) { return is_alike_where_hidden(term, margin); };
      if (!std::ranges::all_of(terms_, is_alike)) continue;
      found_.factors = factors_;
      const Expr at_zero = substitute(margin.to_expr(), {{found_.keys.name, 0}});
      if (margin.coefficient_of(key()) > 0) {
        found_.firsts.push_back(simplify(-at_zero));
      } else {
        found_.ends.push_back(simplify(at_zero + 1));
      }
    }
    if (found_.firsts.empty() && found_.ends.empty()) return std::nullopt;
    return std::move(found_);
  }

 private:
  struct Term {
    Combiner combiner;
    Expr value;
  };

  Expr key() const { return variable(found_.keys.name); }
  bool uses_key(const Expr& expr) const { return variables_of(expr).contains(found_.keys.name); }

  const Stage* stage_of(const Expr& expr) const {
    const bool is_computed = expr->op == Op::load && !structure_.constants.contains(expr->name);
    return is_computed ? structure_.kernel.find_stage(expr->name) : nullptr;
  }

  /// `expr` with each map in place of its loads.
  Expr opened(const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      const Stage* map = stage_of(node);
      if (map == nullptr || map->kind != Stage::Kind::map || is_too_long_) return node;
      if (const auto known = opened_.find(node); known != opened_.end()) return known->second;
      const Expr value = opened(value_at(*map, node->args));
      is_too_long_ = is_too_long_ || is_unwieldy(value);
      return opened_.emplace(node, is_too_long_ ? node : value).first->second;
    });
  }

  /// The term of the reduction that `access` loads, at the place `inner`.
  Expr term_of(const Expr& access, const std::vector<Axis>& inner) {
    const Stage& stage = *stage_of(access);
    Bindings place;
    for (size_t d = 0; d < stage.axes.size(); ++d) place.emplace(stage.axes[d].name, access[d]);
    for (size_t d = 0; d < inner.size(); ++d)
      place.emplace(stage.inner_axes[d].name, variable(inner[d].name));
    return opened(substitute(stage.value, place));
  }

  /// The stage's inner axes, under names of their own.
  std::vector<Axis> depths_of(const Stage& stage) {
    std::vector<Axis> depths = stage.inner_axes;
    for (Axis& axis : depths) {
      axis.name = stage.name + "." + axis.name;
      add_once(found_.depths, axis);
    }
    return depths;
  }

  /// Whether `access` may be evaluated anywhere in the host's axes, at any key.
  bool is_in_bounds(const Expr& access) const {
    const Shape shape = structure_.kernel.type_of(access->name).shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (!is_always_in_bounds(access[d], shape[d], axes_)) return false;
    }
    return true;
  }

  bool uses_depth(const Expr& expr) const {
    const std::set<std::string> used = variables_of(expr);
    return std::ranges::any_of(found_.depths,
                               [&](const Axis& axis) { return used.contains(axis.name); });
  }

  void visit(const Expr& expr) {
    for (const Expr& access : loads_of(expr)) {
      const Stage* stage = stage_of(access);
      // Any other kind of stage runs whole, and so does all that it reads.
      if (stage == nullptr || stage->kind != Stage::Kind::reduce ||
          std::ranges::count(visited_, access) > 0)
        continue;
      visited_.push_back(access);
      const bool is_along_keys = stage->inner_axes.size() == 1 &&
                                 stage->inner_axes[0].extent == found_.keys.extent &&
                                 !uses_key(access) && !uses_depth(access) && is_in_bounds(access);
      const Expr term =
          term_of(access, is_along_keys ? std::vector{found_.keys} : depths_of(*stage));
      (is_along_keys ? found_.reductions : whole_).insert(stage->name);
      if (is_along_keys) terms_.push_back({stage->combiner, term});
      is_too_long_ = is_too_long_ || is_unwieldy(term) || visited_.size() > most_reductions;
      if (!is_too_long_) visit(term);
    }
  }

  /// Both sides of each test that moves by one with the key.
  std::vector<Polynomial> margins() const {
    std::vector<Polynomial> all;
    for (const Term& term : terms_) {
      for_each_node(term.value, [&](const Expr& node) {
        const std::optional<Polynomial> margin = margin_of(node);
        const int64_t step = margin ? margin->coefficient_of(key()) : 0;
        if (std::abs(step) != 1 || uses_key((*margin - Polynomial(key()) * step).to_expr())) return;
        add_once(all, *margin);
        add_once(all, opposite_of(*margin));
      });
    }
    return all;
  }

  /// Whether one of the terms at which `margin` is negative can stand for all of them.
  bool is_alike_where_hidden(const Term& term, const Polynomial& margin) {
    const Expr value = where_hidden(term.value, margin);
    if (term.combiner == Combiner::max || term.combiner == Combiner::min) return !uses_key(value);
    if (term.combiner != Combiner::sum) return false;
    if (!uses_key(value)) return is_idle(value);
    // The product must be the term itself, so that no select guards its factor.
    if (term.value->op != Op::mul || value->op != Op::mul) return false;
    const size_t weight = uses_key(value[0]) ? 1 : 0;
    return !uses_key(value[weight]) && is_idle(value[weight]) && needs_finite(value[1 - weight]);
  }

  Expr where_hidden(const Expr& expr, const Polynomial& margin) {
    const Expr decided = simplify(rewrite(expr, [&](const Expr& node) {
      const std::optional<Polynomial> own = margin_of(node);
      const bool is_decided = own == margin || own == opposite_of(margin);
      return is_decided ? integer_constant(DType::boolean, own == margin ? 0 : 1) : node;
    }));
    return rewrite(decided, [&](const Expr& node) {
      for (size_t side = 0; node->op == Op::add && side < 2; ++side) {
        if (is_number(node[side], -INFINITY) && needs_moderate(node[1 - side])) return node[side];
      }
      return node;
    });
  }

  /// These two add the `factors_` on which their answer rests.
  bool needs_finite(const Expr& factor) {
    const auto is_input = [&](const Expr& access) { return stage_of(access) == nullptr; };
    if (!std::ranges::all_of(loads_of(factor), is_input)) return false;
    add_once(factors_, factor);
    return true;
  }

  bool needs_moderate(const Expr& score) {
    if (score->dtype != DType::f32 && score->dtype != DType::f64) return false;
    if (shrinks(score)) return needs_moderate(score[0]);
    if (score->op == Op::add) return needs_moderate(score[0]) && needs_moderate(score[1]);
    if (score->op != Op::load || !is_in_bounds(score)) return false;
    const Stage* sum = stage_of(score);
    if (sum == nullptr) return needs_finite(score);
    if (sum->kind != Stage::Kind::reduce || sum->combiner != Combiner::sum) return false;
    const Expr term = term_of(score, depths_of(*sum));
    return term->op == Op::mul && needs_finite(term[0]) && needs_finite(term[1]);
  }

  /// Far more than attention has. A stencil of reductions would load ever more.
  static constexpr size_t most_reductions = 32;

  const Structure& structure_;
  std::vector<Axis> axes_;  ///< The host's stored ones, and the keys.
  HiddenKeys found_;
  std::vector<Term> terms_;      ///< Of `found_.reductions`.
  std::set<std::string> whole_;  ///< The reductions that are needed in any other way.
  std::vector<Expr> visited_;
  std::vector<Expr> factors_;
  std::unordered_map<Expr, Expr, ExprHash> opened_;
  bool is_too_long_ = false;
};

}  // namespace

std::optional<HiddenKeys> hidden_keys(const Structure& structure, const Nest& host) {
  const std::vector<Stage>& stages = structure.kernel.stages;
  const auto peak = std::ranges::find_if(stages.rbegin(), stages.rend(), [](const Stage& stage) {
    return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::max &&
           stage.inner_axes.size() == 1 && is_float(stage.value->dtype);
  });
  if (peak == stages.rend()) return std::nullopt;
  return Finder(structure, host, peak->inner_axes[0].extent).run();
}

}  // namespace hone
