#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/ops/emitter.h"

namespace hone::ops {

/// One use of an operator in the table. Its accessors throw `InputError` for an operand or
/// attribute that is missing or of the wrong kind, and note what was read, so that the rest can be
/// refused.
class OperatorCall {
 public:
  OperatorCall(Emitter& graph, const std::vector<Value>& args, const Attributes& attributes)
      : graph_(graph), args_(args), attributes_(attributes) {}

  Emitter& graph() const { return graph_; }

  const Value& arg(size_t n);
  const std::vector<Value>& all_args();
  size_t arg_count() const { return args_.size(); }
  const TensorType& type(size_t n = 0) { return arg(n).type; }
  size_t rank() { return type().shape.size(); }

  bool has(const std::string& name) const { return attributes_.contains(name); }
  Expr size(const std::string& name);
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {});
  bool flag(const std::string& name, bool fallback = false);
  double real(const std::string& name, std::optional<double> fallback = {});
  std::string text(const std::string& name, std::optional<std::string> fallback = {});
  DType dtype(const std::string& name, std::optional<DType> fallback = {});

  /// A number of either kind, as a constant of that type.
  Expr scalar(const std::string& name, DType dtype, std::optional<double> fallback = {});

  /// A lone integer stands for a list of one.
  std::vector<Expr> sizes(const std::string& name);
  std::vector<int64_t> integers(const std::string& name);

  /// The attribute "axis" of the first operand: one axis, or a list that defaults to all.
  size_t axis(std::optional<int64_t> fallback = {});
  std::vector<size_t> axes();

  /// Calls `kernel` on as many operands as it has inputs.
  Value run(Kernel kernel);

  void refuse_unread() const;

 private:
  const Attribute& attribute(const std::string& name);

  Emitter& graph_;
  const std::vector<Value>& args_;
  const Attributes& attributes_;
  size_t args_read_ = 0;
  std::set<std::string> attributes_read_;
};

using OperatorTable = std::map<std::string, std::function<Results(OperatorCall&)>, std::less<>>;

void add_arithmetic_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);
void add_network_operators(OperatorTable& table);

}  // namespace hone::ops
