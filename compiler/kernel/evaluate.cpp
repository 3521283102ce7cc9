#include "compiler/kernel/evaluate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double float_unary(Op op, double x) {
  // clang-format off
  switch (op) {
    case Op::neg: return -x;
    case Op::abs: return std::fabs(x);
    case Op::floor: return std::floor(x);
    case Op::ceil: return std::ceil(x);
    case Op::round: return std::nearbyint(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::exp: return std::exp(x);
    case Op::log: return std::log(x);
    case Op::tanh: return std::tanh(x);
    case Op::erf: return std::erf(x);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::tan: return std::tan(x);
    case Op::asin: return std::asin(x);
    case Op::acos: return std::acos(x);
    case Op::atan: return std::atan(x);
    case Op::sinh: return std::sinh(x);
    case Op::cosh: return std::cosh(x);
    case Op::asinh: return std::asinh(x);
    case Op::acosh: return std::acosh(x);
    case Op::atanh: return std::atanh(x);
    default: HONE_UNREACHABLE();
  }
  // clang-format on
}

double float_binary(Op op, double a, double b) {
  // clang-format off
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::min: return std::isunordered(a, b) ? not_a_number : std::min(a, b);
    case Op::max: return std::isunordered(a, b) ? not_a_number : std::max(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::trunc_mod: return std::fmod(a, b);
    case Op::mod: {
      const double rest = std::fmod(a, b);
      if (rest == 0) return std::copysign(0.0, b);
      return (rest < 0) != (b < 0) ? rest + b : rest;
    }
    default: HONE_UNREACHABLE();
  }
  // clang-format on
}

uint64_t width_of(DType dtype) { return 8 * byte_size(dtype); }

uint64_t integer_unary(Op op, DType dtype, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  // clang-format off
  switch (op) {
    case Op::neg: return 0 - bits;
    case Op::abs: return is_signed(dtype) && value < 0 ? 0 - bits : bits;
    case Op::bit_not: return dtype == DType::boolean ? bits ^ 1 : ~bits;
    case Op::popcount: return std::popcount(bits << (64 - width_of(dtype)));
    default: HONE_UNREACHABLE();
  }
  // clang-format on
}

uint64_t integer_division(Op op, DType dtype, int64_t a, int64_t b) {
  const bool wants_quotient = op == Op::div || op == Op::trunc_div;
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  if (b == 0) return 0;
  if (!is_signed(dtype)) return wants_quotient ? x / y : x % y;
  if (b == -1) return wants_quotient ? 0 - x : 0;  // The lowest value would trap.
  const bool steps_down = (op == Op::div || op == Op::mod) && a % b != 0 && (a < 0) != (b < 0);
  return wants_quotient ? a / b - (steps_down ? 1 : 0) : a % b + (steps_down ? b : 0);
}

uint64_t integer_binary(Op op, DType dtype, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  // clang-format off
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::min: return is_signed(dtype) ? std::min(a, b) : std::min(x, y);
    case Op::max: return is_signed(dtype) ? std::max(a, b) : std::max(x, y);
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::shift_left: return x << y % width_of(dtype);
    case Op::shift_right: return is_signed(dtype) ? a >> y % width_of(dtype) : x >> y % width_of(dtype);
    default: return integer_division(op, dtype, a, b);
  }
  // clang-format on
}

template <typename T>
Scalar compare(Op op, T a, T b) {
  if (op == Op::equal || op == Op::not_equal) return {.integer = (a == b) == (op == Op::equal)};
  return {.integer = op == Op::less ? a < b : a <= b};
}

Scalar wrapped(DType dtype, uint64_t bits) {
  const auto value = static_cast<int64_t>(bits);
  return {.integer = dtype == DType::i64 ? value : wrap_to(dtype, value)};
}

Scalar evaluate_unary(Op op, DType dtype, Scalar value) {
  if (is_float(dtype)) return {.real = float_unary(op, value.real)};
  return wrapped(dtype, integer_unary(op, dtype, value.integer));
}

int64_t saturate(DType dtype, double value) {
  const int width = static_cast<int>(width_of(dtype));
  const double beyond = std::ldexp(1, is_signed(dtype) ? width - 1 : width);
  if (std::isnan(value)) return 0;
  if (value >= beyond) return max_value(dtype)->integer;
  if (value <= (is_signed(dtype) ? -beyond : 0)) return min_value(dtype)->integer;
  return value < 0 ? static_cast<int64_t>(value)
                   : static_cast<int64_t>(static_cast<uint64_t>(value));
}

template <typename Integer>
double integer_to_float(DType dtype, Integer value) {
  // Straight to `float`, since going by way of `double` would round twice.
  return dtype == DType::f32 ? static_cast<float>(value)
                             : round_to(dtype, static_cast<double>(value));
}

Scalar convert(DType to, DType from, Scalar value) {
  if (to == DType::boolean)
    return {.integer = is_float(from) ? value.real != 0 : value.integer != 0};
  if (is_float(from)) {
    if (is_float(to)) return {.real = round_to(to, value.real)};
    return {.integer = saturate(to, value.real)};
  }
  if (!is_float(to)) return wrapped(to, value.integer);
  return {.real = is_signed(from) ? integer_to_float(to, value.integer)
                                  : integer_to_float(to, static_cast<uint64_t>(value.integer))};
}

uint64_t bits_of(DType dtype, Scalar value) {
  if (!is_float(dtype)) return value.integer;
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(value.real);
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(value.real));
  return encode_half(dtype, value.real);
}

Scalar from_bits(DType dtype, uint64_t bits) {
  if (!is_float(dtype)) return wrapped(dtype, bits);
  if (dtype == DType::f64) return {.real = std::bit_cast<double>(bits)};
  if (dtype == DType::f32) return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  return {.real = decode_half(dtype, static_cast<uint16_t>(bits))};
}

}  // namespace

Scalar evaluate_binary(Op op, DType dtype, Scalar a, Scalar b) {
  if (is_float(dtype)) {
    if (is_comparison(op)) return compare(op, a.real, b.real);
    return {.real = float_binary(op, a.real, b.real)};
  }
  if (!is_comparison(op)) return wrapped(dtype, integer_binary(op, dtype, a.integer, b.integer));
  if (is_signed(dtype)) return compare(op, a.integer, b.integer);
  return compare<uint64_t>(op, a.integer, b.integer);
}

Scalar evaluate_operation(const Expr& operation, Scalar first, Scalar last) {
  const Op op = operation->op;
  const DType from = operation[0]->dtype;
  if (op == Op::cast) return convert(operation->dtype, from, first);
  if (op == Op::bitcast) return from_bits(operation->dtype, bits_of(from, first));
  if (is_unary(op)) return evaluate_unary(op, from, first);
  if (op != Op::dot4) return evaluate_binary(op, from, first, last);
  const auto byte = [&](size_t operand, Scalar word, int number) {
    return wrap_to(is_signed(operation[operand]->dtype) ? DType::i8 : DType::u8,
                   word.integer >> 8 * number);
  };
  int64_t sum = 0;
  for (const int n : {0, 1, 2, 3}) sum += byte(0, first, n) * byte(1, last, n);
  return {.integer = sum};
}

Scalar get(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.dtype())) return {.real = tensor.get_float(index)};
  return {.integer = tensor.get_integer(index)};
}

void set(const Tensor& tensor, int64_t index, Scalar value) {
  if (is_float(tensor.dtype())) {
    tensor.set_float(index, value.real);
  } else {
    tensor.set_integer(index, value.integer);
  }
}

Evaluator::Evaluator(const Expr& expr, const std::map<std::string, Tensor>& tensors,
                     Precision precision)
    : precision_(precision) {
  std::unordered_map<Expr, size_t, ExprHash> known;
  add_step(expr, tensors, known);
}

size_t Evaluator::add_step(const Expr& expr, const std::map<std::string, Tensor>& tensors,
                           std::unordered_map<Expr, size_t, ExprHash>& known) {
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  Step step{expr};
  for (const Expr& arg : expr->args) step.operands.push_back(add_step(arg, tensors, known));
  if (expr->op == Op::load) step.tensor = &tensors.at(expr->name);
  step.values.assign(
      batch, is_float(expr->dtype) ? Scalar{.real = expr->real} : Scalar{.integer = expr->integer});
  steps_.push_back(std::move(step));
  return known[expr] = steps_.size() - 1;
}

const std::vector<Scalar>& Evaluator::evaluate(
    const std::map<std::string, std::vector<int64_t>>& variables, size_t count) {
  for (Step& step : steps_) {
    if (step.expr->op == Op::variable) {
      const std::vector<int64_t>& values = variables.at(step.expr->name);
      for (size_t i = 0; i < count; ++i) step.values[i].integer = values[i];
    } else if (step.expr->op != Op::constant) {
      inherit_faults(step, count);
      compute(step, count);
    }
  }
  for (const Step* fault : steps_.back().faults) {
    if (fault == nullptr) continue;
    const Expr& access = fault->expr;
    if (access->op == Op::load) throw BrokenInvariant(to_text(access) + " is out of bounds");
    throw InputError("the index {} is out of range for the extent {}", to_text(access[0]),
                     to_text(access[1]));
  }
  return steps_.back().values;
}

void Evaluator::inherit_faults(Step& step, size_t count) {
  step.faults.clear();
  for (size_t arg = 0; arg < step.operands.size(); ++arg) {
    const std::vector<const Step*>& faults = steps_[step.operands[arg]].faults;
    if (faults.empty()) continue;
    step.faults.resize(count);
    const bool is_arm = step.expr->op == Op::select && arg > 0;
    for (size_t i = 0; i < count; ++i) {
      const bool counts =
          !is_arm || (steps_[step.operands[0]].values[i].integer != 0) == (arg == 1);
      if (counts && step.faults[i] == nullptr) step.faults[i] = faults[i];
    }
  }
}

void Evaluator::mark_fault(Step& step, size_t point, size_t count) {
  step.faults.resize(count);
  if (step.faults[point] == nullptr) step.faults[point] = &step;
}

void Evaluator::compute(Step& step, size_t count) {
  const Op op = step.expr->op;
  if (op == Op::load) {
    compute_load(step, count);
    return;
  }
  const DType to = step.expr->dtype;
  const DType from = step.expr[0]->dtype;
  const Scalar* first = steps_[step.operands.front()].values.data();
  const Scalar* last = steps_[step.operands.back()].values.data();
  const auto fill = [&](const auto& value_at) {
    for (size_t i = 0; i < count; ++i) step.values[i] = value_at(i);
  };
  if (op == Op::select) {
    const Scalar* chosen = steps_[step.operands[1]].values.data();
    fill([&](size_t i) { return first[i].integer != 0 ? chosen[i] : last[i]; });
  } else if (op == Op::checked) {
    fill([&](size_t i) {
      if (first[i].integer < 0 || first[i].integer >= last[i].integer) mark_fault(step, i, count);
      return first[i];
    });
  } else if (op == Op::cast) {
    fill([&](size_t i) { return convert(to, from, first[i]); });
  } else if (op == Op::bitcast || op == Op::dot4) {
    fill([&](size_t i) { return evaluate_operation(step.expr, first[i], last[i]); });
  } else if (is_unary(op)) {
    fill([&](size_t i) { return evaluate_unary(op, from, first[i]); });
  } else {
    fill([&](size_t i) { return evaluate_binary(op, from, first[i], last[i]); });
  }
  if (precision_ == Precision::declared && is_float(to)) {
    const DType carried = to == DType::f64 ? to : DType::f32;
    fill([&](size_t i) { return Scalar{.real = round_to(carried, step.values[i].real)}; });
  }
}

void Evaluator::compute_load(Step& step, size_t count) {
  const Tensor& tensor = *step.tensor;
  std::array<uint64_t, batch> offsets{};
  std::array<bool, batch> is_outside{};
  for (size_t dim = 0; dim < step.operands.size(); ++dim) {
    const auto extent = static_cast<uint64_t>(tensor.shape()[dim]);
    const Scalar* indices = steps_[step.operands[dim]].values.data();
    for (size_t i = 0; i < count; ++i) {
      const auto index = static_cast<uint64_t>(indices[i].integer);
      is_outside[i] |= index >= extent;
      offsets[i] = offsets[i] * extent + index;
    }
  }
  const bool holds_floats = is_float(tensor.dtype());
  for (size_t i = 0; i < count; ++i) {
    const auto offset = static_cast<int64_t>(offsets[i]);
    if (is_outside[i]) {
      mark_fault(step, i, count);
    } else if (holds_floats) {
      step.values[i].real = tensor.get_float(offset);
    } else {
      step.values[i].integer = tensor.get_integer(offset);
    }
  }
}

}  // namespace hone
