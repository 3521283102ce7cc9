#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/ops/known_elements.h"
#include "compiler/ops/table.h"

namespace hone::ops {

/// Turns operators' kernels into graph nodes.
///
/// An operator's shapes, axes and bounds are expressions. `elements` gives those of any tensor: as
/// numbers or symbolic sizes where they are known, and otherwise as reads of the tensor. `call`
/// then passes such tensors to the kernel, and binds each extent that reads one to a new size. So
/// one definition of an operator serves constant, symbolic and run-time arguments alike.
class Emitter {
 public:
  explicit Emitter(FreshName fresh_name) : fresh_name_(std::move(fresh_name)) {}

  /// Later values are named after `hint`.
  void set_name_hint(std::string hint) { hint_ = std::move(hint); }

  /// Later nodes come from `sources`. Returns those that earlier nodes came from.
  SourceNodes set_sources(SourceNodes sources) {
    return std::exchange(sources_, std::move(sources));
  }

  Value constant(const Tensor& tensor);
  Value reshape(const Value& value, const Shape& shape);

  /// The first result, or all of them.
  Value call(Kernel kernel, std::vector<Value> args);
  std::vector<Value> call_all(Kernel kernel, std::vector<Value> args);

  /// Any other node.
  std::vector<Value> add(Operation operation, const std::vector<Value>& args,
                         const std::vector<TensorType>& result_types);

  /// Notes that `value`, which is computed in `f32`, stands for a tensor of the 16-bit `dtype`.
  void declare(const Value& value, DType dtype);

  /// Refuses now if `condition` is known to be false, and otherwise checks it at run time.
  void require(const Expr& condition, const std::string& message);

  /// A symbolic size that nothing binds yet.
  Expr new_size();

  /// All that `new_size` has given, in order.
  const std::vector<std::string>& new_sizes() const { return new_sizes_; }

  /// A value that no node gives, such as a loop's parameter.
  Value parameter(const TensorType& type) { return {fresh_name_(hint_), type}; }

  /// `extent` as an expression of symbolic sizes, binding a new one if need be.
  Expr size(const Expr& extent);

  /// In row-major order. The shape must be static.
  std::vector<Expr> elements(const Value& value);

  /// Null unless `constant` gave the value.
  const Tensor* tensor_of(const Value& value) const { return known_.constant(value.name); }

  /// The element of a tensor that has exactly one.
  Expr element(const Value& value);

  /// The nodes that `emit` adds, as a block of their own with the results that it returns.
  Block block(const std::function<std::vector<Value>()>& emit);

  /// Adds the nodes of such a block.
  void append(std::vector<Node> nodes);

  /// Tells `observer` of each expression in later nodes that may compare sizes: a requirement, the
  /// element counts of a reshape, or a kernel's formula.
  void observe_tests(std::function<void(const Expr&)> observer) { observer_ = std::move(observer); }

  /// Until the end of the block, `elements` and `respelled` write `size` as `other`, its equal.
  void respell(const std::string& size, const Expr& other);
  Expr respelled(const Expr& expr) const;
  Value respelled(const Value& value);

 private:
  void require_same_extents(const TensorType& type, const Shape& shape);
  bool uses_bound_size(const Kernel& kernel) const;
  void pass_read_tensors(Kernel& kernel, std::vector<Value>& args) const;

  FreshName fresh_name_;
  std::string hint_ = "t";
  SourceNodes sources_;
  std::vector<Node> nodes_;
  KnownElements known_;
  std::map<std::string, Value> read_;  ///< By the name under which `elements` reads them.
  std::unordered_map<Expr, Expr, ExprHash> bound_extents_;
  std::vector<std::string> new_sizes_;
  std::set<std::string> bound_sizes_;
  std::unordered_set<Expr, ExprHash> required_;  ///< In this block.
  Bindings spellings_;
  std::function<void(const Expr&)> observer_ = [](const Expr& /*test*/) {};
};

/// One value, or several.
struct Results : std::vector<Value> {
  Results(Value value) : vector{std::move(value)} {}                 // NOLINT(*-explicit-*)
  Results(std::vector<Value> values) : vector(std::move(values)) {}  // NOLINT(*-explicit-*)
};

std::vector<TensorType> types_of(const std::vector<Value>& values);

}  // namespace hone::ops
