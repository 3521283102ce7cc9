#include <algorithm>
#include <cmath>

#include "compiler/kernel/evaluate.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// It takes no notice of marks.
class ProcedureInterpreter {
 public:
  ProcedureInterpreter(std::map<std::string, Tensor> tensors, const Bindings& sizes,
                       Precision precision)
      : tensors_(std::move(tensors)), precision_(precision) {
    for (const auto& [name, size] : sizes) scalars_[name] = {.integer = size->integer};
  }

  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      known_.clear();
      run(step);
    }
  }

 private:
  void run(const Step& step) {
    const auto integer = [&](size_t operand) { return value(step.operands[operand]).integer; };
    switch (step.kind) {
      case Step::Kind::let:
      case Step::Kind::var:
        scalars_[step.name] = value(step.operands[0]);
        return;
      case Step::Kind::array: {
        std::vector<int64_t> shape;
        for (size_t axis = 0; axis < step.operands.size(); ++axis)
          shape.push_back(std::max<int64_t>(integer(axis), 0));
        const bool is_wide = is_float(step.dtype) && precision_ == Precision::wide;
        tensors_.insert_or_assign(step.name, Tensor(is_wide ? DType::f64 : step.dtype, shape));
        return;
      }
      case Step::Kind::assign:
        return assign(step.operands[0], value(step.operands[1]));
      case Step::Kind::loop:
        for (int64_t counter = integer(0), end = integer(1); counter < end; ++counter) {
          scalars_[step.name] = {.integer = counter};
          run(step.body);
        }
        return;
      case Step::Kind::branch:
        return run(integer(0) != 0 ? step.body : step.otherwise);
      case Step::Kind::fail:
        if (integer(0) != 0) throw InputError("an index is out of range");
        return;
      case Step::Kind::barrier:
        throw InputError("the interpreter cannot run a barrier");
      case Step::Kind::prefetch:
        return;
    }
  }

  void assign(const Expr& place, Scalar given) {
    if (place->op == Op::variable) {
      scalars_[place->name] = given;
    } else {
      set(tensors_.at(place->name), offset_of(place), given);
    }
  }

  int64_t within(const Expr& index, int64_t extent) {
    const int64_t position = value(index).integer;
    if (position >= 0 && position < extent) return position;
    throw InputError("the index {} is out of range for the extent {}", to_text(index), extent);
  }

  int64_t offset_of(const Expr& access) {
    if (access->op != Op::load) throw InputError("the interpreter cannot run {}", to_text(access));
    const std::vector<int64_t>& shape = tensors_.at(access->name).shape();
    int64_t offset = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      offset = offset * shape[axis] + within(access[axis], shape[axis]);
    return offset;
  }

  Scalar value(const Expr& expr) {
    if (expr->op == Op::variable) return scalars_.at(expr->name);
    if (expr->op == Op::constant)
      return is_float(expr->dtype) ? Scalar{.real = expr->real} : Scalar{.integer = expr->integer};
    if (const auto found = known_.find(expr); found != known_.end()) return found->second;
    Scalar result = compute(expr);
    if (precision_ == Precision::declared && is_float(expr->dtype) && expr->dtype != DType::f64)
      result.real = round_to(DType::f32, result.real);
    return known_[expr] = result;
  }

  Scalar compute(const Expr& expr) {
    if (expr->op == Op::select) return value(expr[value(expr[0]).integer != 0 ? 1 : 2]);
    if (expr->op == Op::checked) return {.integer = within(expr[0], value(expr[1]).integer)};
    if (expr->op == Op::fma)
      return {.real = std::fma(value(expr[0]).real, value(expr[1]).real, value(expr[2]).real)};
    if (expr->op == Op::load || expr->op > Op::tuple || expr->lanes > 1 ||
        (expr->op == Op::shift_left && is_float(expr->dtype))) {
      const int64_t offset = offset_of(expr);
      return get(tensors_.at(expr->name), offset);
    }
    return evaluate_operation(expr, value(expr->args.front()), value(expr->args.back()));
  }

  std::map<std::string, Tensor> tensors_;
  Precision precision_;
  std::map<std::string, Scalar> scalars_;
  std::unordered_map<Expr, Scalar, ExprHash> known_;  ///< Within one statement.
};

}  // namespace

void run_procedure(const Procedure& procedure, std::map<std::string, Tensor> tensors,
                   const Bindings& sizes, Precision precision) {
  std::vector<int64_t> first;
  for (const Tunable& tunable : procedure.tunables) first.push_back(tunable.values[0]);
  ProcedureInterpreter(std::move(tensors), sizes, precision).run(with_values(procedure, first));
}

}  // namespace hone
