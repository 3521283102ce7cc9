#include "compiler/passes/quantized.h"

#include <algorithm>
#include <cmath>

#include "compiler/kernel/nearest_code.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

bool widens_codes(const Expr& expr) { return expr->op == Op::cast && is_8_bit(expr[0]->dtype); }

Expr plus(const Expr& a, const Expr& b) {
  const std::optional<int64_t> first = a.as_integer();
  const std::optional<int64_t> second = b.as_integer();
  if (first && second) return integer_constant(DType::i32, *first + *second);
  if (first == 0) return b;
  return second == 0 ? a : a + b;
}

/// Bounds on a sum of literals and widened codes.
std::optional<Interval> range_of(const Expr& expr) {
  if (const auto known = expr.as_integer()) return Interval{*known, *known};
  if (widens_codes(expr)) {
    return Interval{min_value(expr[0]->dtype)->integer, max_value(expr[0]->dtype)->integer};
  }
  if (expr->op != Op::add || is_unwieldy(expr)) return std::nullopt;
  const std::optional<Interval> a = range_of(expr[0]);
  const std::optional<Interval> b = range_of(expr[1]);
  if (!a || !b) return std::nullopt;
  return Interval{a->low + b->low, a->high + b->high};
}

/// Leaves the range of the zero point unchecked.
std::optional<Dequantization> parse(const Expr& value) {
  if (value->dtype != DType::f32 && value->dtype != DType::i32) return std::nullopt;
  if (widens_codes(value)) return Dequantization{value[0], integer_constant(DType::i32, 0)};
  const bool is_real = is_float(value->dtype);
  const bool continues =
      is_real ? value->op == Op::cast || value->op == Op::mul : value->op == Op::sub;
  std::optional<Dequantization> inner = continues ? parse(value[0]) : std::nullopt;
  if (inner && value->op == Op::sub) inner->zero_point = plus(inner->zero_point, value[1]);
  if (inner && value->op == Op::mul) {
    inner->scale = inner->scale ? *inner->scale * value[1] : value[1];
  }
  return inner;
}

std::vector<Expr> parameters_of(const Dequantization& parts) {
  return {parts.zero_point, parts.scale.value_or(0)};
}

Expr shifted(const Expr& codes, DType dtype) {
  if (codes->op == Op::select) {
    return select(codes[0], shifted(codes[1], dtype), shifted(codes[2], dtype));
  }
  if (const auto known = codes.as_integer()) {
    return integer_constant(dtype, *known + shift_to(dtype));
  }
  return bitcast(dtype, codes) + integer_constant(dtype, shift_to(dtype));
}

std::optional<Dequantization> as_padded(const Expr& value, Combiner combiner) {
  std::optional<Dequantization> parts = as_dequantization(value[1], combiner);
  if (!parts || !loads_of(value[0]).empty() || value[2] != identity_of(combiner, value->dtype)) {
    return std::nullopt;
  }
  // The parameters are about to be read outside the guard.
  const std::set<std::string> guarded = variables_of(value[0]);
  for (const Expr& parameter : parameters_of(*parts)) {
    for (const std::string& name : variables_of(parameter)) {
      if (guarded.contains(name)) return std::nullopt;
    }
  }
  const DType dtype = parts->codes->dtype;
  const Expr fill =
      combiner == Combiner::sum ? cast(dtype, parts->zero_point) : identity_of(combiner, dtype);
  parts->codes = select(value[0], parts->codes, simplify(fill));
  return parts;
}

}  // namespace

Dequantization Dequantization::with_codes_of(DType dtype) const {
  if (codes->dtype == dtype) return *this;
  return {shifted(codes, dtype), plus(zero_point, integer_constant(DType::i32, shift_to(dtype))),
          scale};
}

std::optional<Dequantization> as_dequantization(const Expr& value, Combiner combiner) {
  if (value->op == Op::select) return as_padded(value, combiner);
  std::optional<Dequantization> parts = parse(value);
  if (!parts) return std::nullopt;
  const std::optional<Interval> range = range_of(parts->zero_point);
  const DType dtype = parts->codes->dtype;
  const bool fits =
      range && range->low >= min_value(dtype)->integer && range->high <= max_value(dtype)->integer;
  return fits ? parts : std::nullopt;
}

bool dequantizes(const Kernel& kernel) {
  if (kernel.stages.size() != 1 || kernel.stages[0].kind != Stage::Kind::map) return false;
  const Stage& stage = kernel.stages[0];
  const std::optional<Dequantization> parts = parse(stage.value);
  const auto is_small = [&](const Expr& parameter) {
    return axes_used(parameter, stage.axes).size() <= 1;
  };
  return parts && parts->codes->op == Op::load && is_affine({&stage, parts->codes}) &&
         std::ranges::all_of(parameters_of(*parts), is_small);
}

std::optional<Expr> without_rounding(const Expr& value) {
  if (value->dtype != DType::f32) return std::nullopt;
  if (is_nearest_code(value)) return value[0];
  if (value->op != Op::add) return std::nullopt;
  const Expr& added = value[1];
  const bool is_whole = added->op == Op::constant
                            ? added->real == std::round(added->real)
                            : added->op == Op::cast && is_integer(added[0]->dtype);
  const std::optional<Expr> rest = is_whole ? without_rounding(value[0]) : std::nullopt;
  if (!rest) return std::nullopt;
  return *rest + added;
}

bool is_integer_contraction(const Stage& stage) {
  const Expr& product = stage.value;
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         product->op == Op::mul && product->dtype == DType::i32 &&
         std::ranges::all_of(product->args, [](const Expr& factor) {
           return widens_codes(factor) && factor[0]->op == Op::load;
         });
}

}  // namespace hone
