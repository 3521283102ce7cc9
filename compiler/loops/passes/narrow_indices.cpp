#include "compiler/loops/passes/narrow_indices.h"

#include <algorithm>
#include <set>

#include "compiler/kernel/simplify.h"
#include "runtime/target/target.h"

namespace hone {
namespace {

bool fits(Interval range) { return range.low >= INT32_MIN && range.high <= INT32_MAX; }

Expr retyped(const Expr& variable, DType dtype) {
  return Expr({.op = Op::variable, .dtype = dtype, .name = variable->name});
}

Expr converted(DType dtype, const Expr& value) {
  const std::optional<int64_t> known = value.as_integer();
  return known ? integer_constant(dtype, *known) : cast(dtype, value);
}

bool is_index(const Expr& expr) { return expr->dtype == DType::i64 && expr->lanes == 1; }

class Narrower {
 public:
  explicit Narrower(Ranges ranges) : ranges_(std::move(ranges)) {}

  void declare(Expr& variable, Interval range) {
    // Arithmetic on data may wrap, so one open end says nothing of the other.
    const bool is_bounded = range.low != Interval{}.low && range.high != Interval{}.high;
    ranges_[variable->name] = is_bounded ? range : Interval{};
    if (!fits(range)) return;
    narrowed_.insert(variable->name);
    variable = retyped(variable, DType::i32);
  }

  void change(Body& body) {
    for (Statement& statement : body) std::visit(*this, statement.is);
  }

  void operator()(Let& let) {
    const Expr value = narrow(let.value);
    if (is_index(let.value)) declare(let.variable, bounds_of(let.value, ranges_));
    let.value = value->dtype == let.variable->dtype ? value : converted(let.variable->dtype, value);
  }
  void operator()(Assign& assign) {
    ranges_[assign.variable->name] = {};
    assign.value = same_type(assign.value);
  }
  void operator()(Write& write) {
    write.index = narrow(write.index);
    write.value = same_type(write.value);
  }
  void operator()(Assembly& assembly) {
    for (Expr& operand : assembly.operands) operand = same_type(operand);
  }
  void operator()(For& loop) {
    const Interval count = bounds_of(loop.count, ranges_);
    if (fits(count)) {
      declare(loop.counter, {0, std::max<int64_t>(count.high - 1, 0)});
    } else {
      ranges_[loop.counter->name] = {0, count.high};
    }
    loop.count = converted(loop.counter->dtype, narrow(loop.count));
    change(loop.body);
  }
  void operator()(Branch& branch) {
    branch.condition = narrow(branch.condition);
    change(branch.then);
    change(branch.otherwise);
  }
  void operator()(auto&) {}

 private:
  Expr same_type(const Expr& expr) {
    return is_index(expr) ? converted(DType::i64, narrow(expr)) : narrow(expr);
  }

  /// An index comes back as `i32` if it fits; anything else keeps its type.
  Expr narrow(const Expr& expr) {
    if (expr->op == Op::variable && narrowed_.contains(expr->name))
      return retyped(expr, DType::i32);
    const Expr result = narrow_operands(expr);
    return is_index(result) && fits(bounds_of(expr, ranges_)) ? converted(DType::i32, result)
                                                              : result;
  }

  Expr narrow_operands(const Expr& expr) {
    if (expr->args.empty()) return expr;
    if (expr->op == Op::read) return expr.with_args({narrow(expr[0]), expr[1], expr[2]});
    if (expr->op == Op::address) return expr.with_args({narrow(expr[0])});
    const bool divides = expr->op == Op::div || expr->op == Op::mod;
    const bool is_plain = expr->op == Op::add || expr->op == Op::sub || expr->op == Op::mul ||
                          expr->op == Op::min || expr->op == Op::max || divides;
    const bool compares = is_comparison(expr->op) && is_index(expr[0]);
    if (!compares && !(is_index(expr) && (is_plain || expr->op == Op::select))) {
      std::vector<Expr> args;
      for (const Expr& arg : expr->args) args.push_back(same_type(arg));
      return expr.with_args(std::move(args));
    }
    const Expr& first = expr[expr->args.size() - 2];
    const Expr& second = expr->args.back();
    const Expr a = narrow(first);
    const Expr b = narrow(second);
    const bool is_narrow = a->dtype == DType::i32 && b->dtype == DType::i32 &&
                           (compares || fits(bounds_of(expr, ranges_)));
    const DType dtype = is_narrow ? DType::i32 : DType::i64;
    if (expr->op == Op::select)
      return select(narrow(expr[0]), converted(dtype, a), converted(dtype, b));
    const auto is_natural = [&](const Expr& operand) {
      const Interval range = bounds_of(operand, ranges_);
      return range.low >= 0 && range.high != Interval{}.high;
    };
    const DType computed = !divides || !is_natural(first) || !is_natural(second) ? dtype
                           : is_narrow                                           ? DType::u32
                                                                                 : DType::u64;
    const Expr result = binary(expr->op, converted(computed, a), converted(computed, b));
    return compares ? result : cast(dtype, result);
  }

  Ranges ranges_;
  std::set<std::string> narrowed_;
};

}  // namespace

LoopKernel narrow_indices(const LoopKernel& kernel) {
  Ranges sizes;
  for (const std::string& size : kernel.sizes) sizes[size] = {0, Gpu::most_blocks};
  LoopKernel result = kernel;
  for (Phase& phase : result.phases) {
    const int64_t blocks = std::min(bounds_of(phase.count, sizes).high, Gpu::most_blocks);
    ThreadBlock& block = phase.block.value();
    Narrower narrower(sizes);
    narrower.declare(phase.task, {0, blocks - 1});
    narrower.declare(block.thread, {0, block.threads - 1});
    narrower.change(phase.body);
  }
  return result;
}

}  // namespace hone
