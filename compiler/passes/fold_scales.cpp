#include "compiler/passes/fold_scales.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/evaluate.h"
#include "compiler/kernel/nearest_code.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/passes/access.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Expr real(double value) { return float_constant(DType::f32, value); }

/// `add`, `mul` or `div` on `f32` values, done now if they are literals.
Expr folded(Op op, const Expr& a, const Expr& b) {
  if (a->op == Op::constant && b->op == Op::constant) {
    return real(evaluate_binary(op, DType::f32, {a->real}, {b->real}).real);
  }
  if (op == Op::add && a->op == Op::add && a[1]->op == Op::constant && b->op == Op::constant) {
    return a[0] + folded(op, a[1], b);
  }
  const Expr neutral = real(op == Op::add ? 0 : 1);
  if (b == neutral) return a;
  if (op != Op::div && a == neutral) return b;
  return op != Op::add && a == real(0) ? a : binary(op, a, b);
}

Expr clamped(Expr value, double low, double high) {
  if (low > -infinity) value = maximum(value, real(low));
  return high < infinity ? minimum(value, real(high)) : value;
}

double lowest(DType dtype) { return static_cast<double>(min_value(dtype)->integer); }
double highest(DType dtype) { return static_cast<double>(max_value(dtype)->integer); }

/// Codes that have only just been rounded never need to leave `f32`.
Expr as_real(const Expr& value) {
  if (const auto known = value.as_integer()) return real(static_cast<double>(*known));
  if (is_8_bit(value->dtype) && value->op == Op::cast && without_rounding(value[0])) {
    return clamped(value[0], lowest(value->dtype), highest(value->dtype));
  }
  return cast(DType::f32, is_8_bit(value->dtype) ? cast(DType::i32, value) : value);
}

Expr fold_real_literals(const Expr& expr) {
  if (expr->op == Op::cast && expr->dtype == DType::f32) return as_real(expr[0]);
  return is_float_arithmetic(expr) && expr->op != Op::sub ? folded(expr->op, expr[0], expr[1])
                                                          : expr;
}

/// `offset` plus a sum of terms, clamped. Factors and the offset are known when compiling.
struct Ramp {
  struct Term {
    Expr value;
    Expr factor = real(1);
  };

  std::vector<Term> terms;
  Expr offset = real(0);
  double low = -infinity;
  double high = infinity;

  bool is_clamped() const { return low > -infinity || high < infinity; }

  std::optional<double> as_literal() const {
    if (!terms.empty() || offset->op != Op::constant) return std::nullopt;
    return offset->real;
  }
};

class ScaleFolder {
 public:
  explicit ScaleFolder(const Kernel& kernel)
      : kernel_(kernel), constants_(constant_tensors(kernel)), names_(tensor_name_supply(kernel)) {}

  std::vector<Stage> run() {
    for (Stage stage : kernel_.stages) {
      if (stage.kind == Stage::Kind::map && !constants_.contains(stage.name)) {
        stage_ = kernel_.find_stage(stage.name);
        stage.value = rewrite(stage.value, [&](const Expr& expr) { return requantize(expr); });
      }
      stages_.push_back(std::move(stage));
    }
    return stages_;
  }

 private:
  Expr requantize(const Expr& expr) {
    const DType dtype = expr->dtype;
    if (expr->op != Op::cast || !is_8_bit(dtype)) return expr;
    const std::optional<Expr> steps = without_rounding(expr[0]);
    std::optional<Ramp> ramp = steps ? ramp_of(*steps) : std::nullopt;
    if (!ramp) return expr;
    if (ramp->low <= lowest(dtype)) ramp->low = -infinity;
    if (ramp->high >= highest(dtype)) ramp->high = infinity;
    const bool rounds_to_first_term =
        ramp->terms.size() == 1 && !ramp->is_clamped() && ramp->terms[0].factor == real(1) &&
        ramp->offset->op == Op::constant && std::abs(ramp->offset->real) < 0.5;
    if (rounds_to_first_term && ramp->terms[0].value->dtype == dtype) return ramp->terms[0].value;
    return cast(dtype, nearest_code(to_expr(*ramp)));
  }

  bool is_known(const Expr& expr) const {
    return std::ranges::all_of(
        loads_of(expr), [&](const Expr& loaded) { return constants_.contains(loaded->name); });
  }

  std::optional<Ramp> ramp_of(const Expr& expr) {
    if (is_unwieldy(expr)) return std::nullopt;
    if (is_known(expr)) return Ramp{.offset = rewrite(as_real(expr), fold_real_literals)};
    if (is_8_bit(expr->dtype)) return Ramp{{{expr}}};
    if (expr->dtype != DType::f32 && expr->dtype != DType::i32) return std::nullopt;
    if (expr->op == Op::cast) {
      // A dequantisation centres its codes in `i32`. Bytes that are cast to floats are no codes.
      const DType from = expr[0]->dtype;
      if (is_float(from) || (is_8_bit(from) && is_float(expr->dtype))) return std::nullopt;
      return ramp_of(expr[0]);
    }
    if (expr->op == Op::load) {
      const Stage* source = kernel_.find_stage(expr->name);
      const bool is_sum =
          source != nullptr && source->kind == Stage::Kind::reduce && sums_codes(*source);
      return is_sum ? std::optional(Ramp{{{expr}}}) : std::nullopt;
    }
    if (!is_binary(expr->op) || (expr->op == Op::div && !is_float(expr->dtype))) {
      return std::nullopt;
    }
    std::optional<Ramp> a = ramp_of(expr[0]);
    std::optional<Ramp> b = a ? ramp_of(expr[1]) : std::nullopt;
    if (!a || !b) return std::nullopt;
    return combined(expr->op, std::move(*a), std::move(*b));
  }

  static bool sums_codes(const Stage& stage) {
    return is_integer_contraction(stage) ||
           (stage.value->op == Op::cast && is_8_bit(stage.value[0]->dtype));
  }

  std::optional<Ramp> combined(Op op, Ramp a, Ramp b) {
    switch (op) {
      case Op::add:
        return a.terms.empty() ? added(b, a) : added(a, b);
      case Op::sub:
        return added(a, scaled(Op::mul, b, real(-1)));
      case Op::mul:
        if (a.terms.empty()) std::swap(a, b);
        return b.terms.empty() ? scaled(op, a, b.offset) : Ramp{{{to_expr(a) * to_expr(b)}}};
      case Op::div:
        return b.terms.empty() ? std::optional(scaled(op, a, b.offset)) : std::nullopt;
      case Op::min:
      case Op::max:
        return limited(op, std::move(a), b.as_literal());
      default:
        return std::nullopt;
    }
  }

  Ramp unclamped(const Ramp& ramp) { return ramp.is_clamped() ? Ramp{{{to_expr(ramp)}}} : ramp; }

  Ramp added(const Ramp& a, const Ramp& b) {
    const std::optional<double> shift = b.as_literal();
    Ramp sum = shift ? a : unclamped(a);
    const Ramp more = unclamped(b);
    sum.terms.insert(sum.terms.end(), more.terms.begin(), more.terms.end());
    sum.offset = folded(Op::add, sum.offset, more.offset);
    sum.low += shift.value_or(0);
    sum.high += shift.value_or(0);
    return sum;
  }

  /// `op` is `mul` or `div`.
  Ramp scaled(Op op, const Ramp& ramp, const Expr& by) {
    const bool keeps_order = by->op == Op::constant && by->real > 0;
    Ramp result = keeps_order ? ramp : unclamped(ramp);
    for (Ramp::Term& term : result.terms) term.factor = folded(op, term.factor, by);
    result.offset = folded(op, result.offset, by);
    if (keeps_order) {
      result.low = folded(op, real(result.low), by)->real;
      result.high = folded(op, real(result.high), by)->real;
    }
    return result;
  }

  /// `op` is `min` or `max`.
  static std::optional<Ramp> limited(Op op, Ramp ramp, std::optional<double> limit) {
    if (!limit || !std::isfinite(*limit) || ramp.terms.empty()) return std::nullopt;
    for (double* end : {&ramp.low, &ramp.high}) {
      *end = op == Op::max ? std::max(*end, *limit) : std::min(*end, *limit);
    }
    return ramp;
  }

  Expr to_expr(const Ramp& ramp) {
    Expr sum = hoisted(ramp.offset);
    for (const Ramp::Term& term : ramp.terms) {
      sum = folded(Op::add, folded(Op::mul, as_real(term.value), hoisted(term.factor)), sum);
    }
    return clamped(sum, ramp.low, ramp.high);
  }

  /// A load of a new stage that computes `known` when compiling.
  Expr hoisted(const Expr& known) {
    // What a select guards may be out of bounds elsewhere.
    if (known->op == Op::constant || known->op == Op::load || is_guarded(*stage_)) return known;
    std::optional<Stage> part = stage_for_part(known, *stage_);
    if (!part) return known;
    part->name = names_.fresh("folded");
    constants_.insert(part->name);
    stages_.push_back(*part);
    return load(part->name, DType::f32, variables_for(part->axes));
  }

  const Kernel& kernel_;
  std::set<std::string> constants_;
  NameSupply names_;
  std::vector<Stage> stages_;
  const Stage* stage_ = nullptr;  ///< The one being rewritten.
};

Expr cast_directly(const Expr& expr) {
  const bool is_detour = expr->op == Op::cast && expr->dtype == DType::f32 &&
                         expr[0]->op == Op::cast && expr[0]->dtype == DType::i32 &&
                         is_8_bit(expr[0][0]->dtype);
  return is_detour ? cast(DType::f32, expr[0][0]) : expr;
}

Expr unmark(const Expr& expr) {
  return is_nearest_code(expr) ? unary(Op::round, rewrite(expr[0], cast_directly)) : expr;
}

/// Each reader of a dequantised tensor has its own copy of the product, and all must round it.
Expr keep_dequantizations_apart(const Expr& expr) {
  if (expr->op != Op::add || expr->dtype != DType::f32) return expr;
  std::vector<Expr> terms = expr->args;
  for (Expr& term : terms) {
    const bool is_scaled = term->op == Op::mul && term[0]->op == Op::cast &&
                           term[0][0]->dtype == DType::i32 &&
                           as_dequantization(term, Combiner::sum);
    if (is_scaled) term = as_stored(term);
  }
  return expr.with_args(std::move(terms));
}

Function with_kernels(const Function& function, const std::function<void(Kernel&)>& change) {
  return with_blocks(function, [&](Block block) {
    for (Node& node : block.nodes) {
      if (auto* call = std::get_if<KernelCall>(&node.operation)) change(call->kernel);
    }
    return block;
  });
}

}  // namespace

Function fold_scales(const Function& function) {
  return with_kernels(function, [](Kernel& kernel) { kernel.stages = ScaleFolder(kernel).run(); });
}

Function unmark_codes(const Function& function) {
  return with_kernels(function, [](Kernel& kernel) {
    for (Stage& stage : kernel.stages)
      stage = stage.with_expressions([](const Expr& expr) {
        return rewrite(rewrite(expr, unmark), keep_dequantizations_apart);
      });
  });
}

}  // namespace hone
