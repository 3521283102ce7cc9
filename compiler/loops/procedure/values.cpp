#include "compiler/loops/procedure/values.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/math/byte_dot.h"
#include "runtime/base/error.h"

namespace hone::procedure {
namespace {

/// A larger term becomes an unknown.
constexpr int most_operations = 200;

bool is_term_type(const Expr& expr) {
  return expr->lanes == 1 && (expr->dtype == DType::i64 || expr->dtype == DType::boolean);
}

/// Whether the prover looks into the operation.
bool is_transparent(const Expr& expr) {
  const Op op = expr->op;
  if (!is_term_type(expr) || expr->operations > most_operations) return false;
  if (op == Op::cast)
    return expr->dtype == DType::i64 && is_integer(expr[0]->dtype) && byte_size(expr[0]->dtype) < 8;
  if (is_comparison(op)) return expr[0]->dtype == DType::i64;
  if (expr->dtype == DType::boolean)
    return op == Op::bit_and || op == Op::bit_or || op == Op::bit_not;
  return (op >= Op::add && op <= Op::mod) || op == Op::min || op == Op::max || op == Op::neg ||
         op == Op::select;
}

}  // namespace

bool Values::can_fail(const Expr& expr) {
  if (is_access(expr) || expr->op == Op::checked) return true;
  if (const auto found = can_fail_.find(expr); found != can_fail_.end()) return found->second;
  const bool result =
      std::ranges::any_of(expr->args, [&](const Expr& arg) { return can_fail(arg); });
  return can_fail_[expr] = result;
}

Expr Values::term(const Expr& expr) {
  if (expr->op == Op::variable && !arrays_.contains(expr->name)) {
    const auto found = scalars_.find(expr->name);
    if (found == scalars_.end()) return expr;  // A size.
    if (const std::optional<Expr>& known = found->second.term) return *known;
  }
  if (!is_transparent(expr) || (expr->op == Op::select && can_fail(expr)))
    return indices_.unknown(value(expr));
  std::vector<Expr> args;
  for (const Expr& arg : expr->args) args.push_back(term(arg));
  const Expr result = expr.with_args(std::move(args));
  return result->operations > most_operations ? indices_.unknown(indices_.emit(result)) : result;
}

Expr Values::value(const Expr& expr) {
  if (expr->op == Op::constant)
    return is_half(expr->dtype) ? float_constant(DType::f32, expr->real) : expr;
  auto& known = known_[arm_ && can_fail(expr) ? *arm_ : boolean(true)];
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  const Expr result = compute(expr);
  return known.emplace(expr, result).first->second;
}

Expr Values::compute(const Expr& expr) {
  const Op op = expr->op;
  if (is_access(expr)) return read_at(expr);
  if (op == Op::variable) {
    if (arrays_.contains(expr->name))
      return read_at(load(expr->name, register_type(expr->dtype), {}));
    const auto found = scalars_.find(expr->name);
    if (found == scalars_.end()) return expr;
    const auto& [held, known, reg] = found->second;
    return known ? indices_.emit(*known) : reg ? builder_.snapshot(*reg) : held.value();
  }
  if (op == Op::select) return choice(expr);
  if (op == Op::checked) {
    const Expr index = term(expr[0]);
    require(indices_.outside(index, term(expr[1])));
    return indices_.emit(index);
  }
  const bool is_real = is_float(expr->dtype);
  if (op > Op::tuple || (op == Op::shift_left && is_real) ||
      (op == Op::bitcast && expr->lanes != expr[0]->lanes))
    return compute_vector(expr);
  for (const size_t side : {0, 1}) {
    if (op != Op::add || !is_real || expr[side]->op != Op::mul) continue;
    const Expr addend = value(expr[1 - side]);
    const Expr left = value(expr[side][0]);
    return math_.multiply_add(left, value(expr[side][1]), addend);
  }
  const Expr first = value(expr[0]);
  if (op == Op::cast) return math_.convert(expr->dtype, first);
  if (op == Op::bitcast) {
    const Expr stored = math_.to_storage(expr[0]->dtype, first);
    return math_.from_storage(expr->dtype, math_.reinterpret(storage_type(expr->dtype), stored));
  }
  if (op == Op::dot4)
    return add_dot4(builder_, expr, first, value(expr[1]), integer_constant(DType::i32, 0));
  return is_unary(op) ? math_.apply(op, first) : math_.apply(op, first, value(expr[1]));
}

Expr Values::compute_vector(const Expr& expr) {
  std::vector<Expr> args;
  for (const Expr& arg : expr->args) args.push_back(value(arg));
  if (expr->op == Op::fma) return math_.multiply_add(args[0], args[1], args[2], is_strict(expr));
  if (expr->op == Op::shift_left && !math_.can_scale(args[0]))
    throw InputError("this target has no scale for such vectors");
  // A GPU's emitters take a broadcast only as the operand of a shuffle.
  const Expr result = expr.with_args(std::move(args));
  return is_gpu_ && expr->op == Op::broadcast ? result : builder_.bind(result);
}

Expr Values::choice(const Expr& expr) {
  const Expr condition = value(expr[0]);
  std::vector<Expr> arms;
  for (const bool holds : {true, false}) {
    const Expr& arm = expr[holds ? 1 : 2];
    const auto lower = [&] { arms.push_back(value(arm)); };
    can_fail(arm) ? within(expr[0], holds, lower) : lower();
  }
  return math_.choose(condition, arms[0], arms[1]);
}

void Values::within(const Expr& condition, bool holds, const std::function<void()>& work) {
  if (condition == boolean(holds)) return work();
  const Expr fact = condition->lanes > 1 ? boolean(holds) : term(condition);
  const Expr test = holds ? value(condition) : math_.apply(Op::bit_not, value(condition));
  const std::optional<Expr> outer = std::exchange(arm_, both(arm_, test));
  indices_.assuming(holds ? fact : ~fact, work);
  arm_ = outer;
}

std::optional<Expr> Values::both(const std::optional<Expr>& a, const std::optional<Expr>& b) const {
  if (!a || !b) return a ? a : b;
  if ((*a)->lanes > 1 && (*b)->lanes > 1 && (*a)->lanes != (*b)->lanes)
    throw InputError("a select of vectors cannot guard an access of other lanes");
  return math_.apply(Op::bit_and, *a, *b);
}

void Values::define(const std::string& name, const Expr& expr) {
  define(name, is_term_type(expr) ? Scalar{.term = term(expr)} : Scalar{.value = value(expr)});
}

/// A block that has ended may have had an array of that name.
void Values::define(const std::string& name, Scalar scalar) {
  arrays_.erase(name);
  scalars_[name] = std::move(scalar);
}

void Values::define_array(const std::string& name, Array array) {
  arrays_.insert_or_assign(name, std::move(array));
}

void Values::with_register(const std::string& name, const Expr& reg,
                           const std::function<void()>& work) {
  auto array = arrays_.extract(name);
  const Scalar outer = std::exchange(scalars_[name], {.reg = reg});
  work();
  scalars_[name] = outer;
  arrays_.insert(std::move(array));
}

void Values::assign(const Expr& place, const Expr& value) {
  if (is_access(place)) return write_at(place, value);
  if (arrays_.contains(place->name)) return write_at(load(place->name, value->dtype, {}), value);
  const Expr reg = scalars_.at(place->name).reg.value();
  const Expr whole = math_.spread(value, reg->lanes);
  builder_.add(
      {Assign{reg, lanes_ ? math_.choose(*lanes_, whole, builder_.snapshot(reg)) : whole}});
}

void Values::fail_if(const Expr& condition) {
  const Expr reached = both(condition, arm_).value();
  builder_.add({FailIf{reached->lanes > 1 ? both(reached, lanes_).value() : reached}});
}

void Values::with_lanes(const Expr& mask, const std::function<void()>& work) {
  const std::optional<Expr> outer = lanes_;
  const Expr live = both(outer, mask).value();
  lanes_ = live;
  builder_.add({Branch{live, builder_.collect(work)}});
  lanes_ = outer;
}

}  // namespace hone::procedure
