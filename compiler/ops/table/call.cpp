#include "compiler/ops/table/call.h"

#include <algorithm>
#include <utility>

#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

[[noreturn]] void refuse_kind(const std::string& name, const char* kind) {
  throw InputError("the attribute '{}' must be {}", name, kind);
}

}  // namespace

const Value& OperatorCall::arg(size_t n) {
  if (n >= args_.size()) throw InputError("operand {} is missing", n + 1);
  if (args_[n].signature) throw InputError("operand {} must be a tensor", n + 1);
  args_read_ = std::max(args_read_, n + 1);
  return args_[n];
}

const std::vector<Value>& OperatorCall::all_args() {
  for (size_t n = 0; n < std::max<size_t>(args_.size(), 1); ++n) arg(n);
  return args_;
}

const Attribute& OperatorCall::attribute(const std::string& name) {
  if (!has(name)) throw InputError("the attribute '{}' is missing", name);
  attributes_read_.insert(name);
  return attributes_.at(name);
}

Expr OperatorCall::size(const std::string& name) {
  const auto* value = std::get_if<Expr>(&attribute(name));
  if (value == nullptr || is_float((*value)->dtype)) refuse_kind(name, "an integer");
  return fold_literals(cast(DType::i64, *value));
}

int64_t OperatorCall::integer(const std::string& name, std::optional<int64_t> fallback) {
  if (fallback && !has(name)) return *fallback;
  const std::optional<int64_t> value = size(name).as_integer();
  if (!value) refuse_kind(name, "a number, not a symbolic size");
  return *value;
}

bool OperatorCall::flag(const std::string& name, bool fallback) {
  return integer(name, fallback ? 1 : 0) != 0;
}

double OperatorCall::real(const std::string& name, std::optional<double> fallback) {
  const Expr value = scalar(name, DType::f64, fallback);
  if (value->op != Op::constant) refuse_kind(name, "a number, not a symbolic size");
  return value->real;
}

Expr OperatorCall::scalar(const std::string& name, DType dtype, std::optional<double> fallback) {
  if (fallback && !has(name)) return like(integer_constant(dtype, 0), *fallback);
  const Attribute& given = attribute(name);
  if (const auto* value = std::get_if<Expr>(&given)) return fold_literals(cast(dtype, *value));
  const auto* value = std::get_if<double>(&given);
  if (value == nullptr) refuse_kind(name, "a number");
  return fold_literals(cast(dtype, float_constant(DType::f64, *value)));
}

std::string OperatorCall::text(const std::string& name, std::optional<std::string> fallback) {
  if (fallback && !has(name)) return *fallback;
  const auto* value = std::get_if<std::string>(&attribute(name));
  if (value == nullptr) refuse_kind(name, "text");
  return *value;
}

DType OperatorCall::dtype(const std::string& name, std::optional<DType> fallback) {
  if (fallback && !has(name)) return *fallback;
  const std::optional<DType> value = parse_dtype(text(name));
  if (!value) refuse_kind(name, "a type such as f32");
  return *value;
}

std::vector<Expr> OperatorCall::sizes(const std::string& name) {
  const auto* list = std::get_if<std::vector<Expr>>(&attribute(name));
  if (list == nullptr) return {size(name)};
  std::vector<Expr> result;
  for (const Expr& item : *list) {
    if (item->dtype != DType::i64) refuse_kind(name, "a list of integers");
    result.push_back(fold_literals(item));
  }
  return result;
}

std::vector<int64_t> OperatorCall::integers(const std::string& name) {
  const auto values = static_shape(sizes(name));
  if (!values) refuse_kind(name, "numbers, not symbolic sizes");
  return *values;
}

size_t OperatorCall::axis(std::optional<int64_t> fallback) {
  return normalize_axis(integer("axis", fallback), rank());
}

std::vector<size_t> OperatorCall::axes() {
  return has("axis") ? normalize_axes(integers("axis"), rank()) : axes_from(0, rank());
}

Value OperatorCall::run(Kernel kernel) {
  std::vector<Value> args;
  while (args.size() < kernel.inputs.size()) args.push_back(arg(args.size()));
  return graph_.call(std::move(kernel), std::move(args));
}

void OperatorCall::refuse_unread() const {
  if (args_read_ < args_.size()) {
    throw InputError("{} operands are given, but it takes {}", args_.size(), args_read_);
  }
  for (const auto& [name, value] : attributes_) {
    if (!attributes_read_.contains(name)) throw InputError("there is no attribute '{}'", name);
  }
}

}  // namespace hone::ops
