#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/kernel/check_indices.h"
#include "compiler/kernel/rename.h"
#include "compiler/ops/table.h"

namespace hone {

/// Builds a function, checking each node as it is added. Everything here throws `InputError`.
///
///     FunctionBuilder f("main");
///     const Value x = f.parameter("x", {DType::f32, {variable("batch"), 10}});
///     const Program program{{f.finish(f.apply("softmax", {x}, {{"axis", Expr(-1)}}))}};
class FunctionBuilder {
 public:
  using Values = std::vector<Value>;

  /// The names that it makes up, for values and sizes, come from `names`.
  explicit FunctionBuilder(std::string name, NameSupply names = {});

  Value parameter(const std::string& name, const TensorType& type) {
    return parameter({name, type});
  }
  Value parameter(Value value);

  Value constant(const Tensor& tensor);

  /// A tensor of rank 0 that holds an expression of constants and sizes.
  Value scalar(const Expr& value);

  /// An operator of docs/operators.md.
  Values apply(std::string_view name, const Values& args, const ops::Attributes& attributes = {});

  /// The kernel's sizes come from `sizes`, or else from the arguments' extents.
  Values call(const Kernel& kernel, const Values& args, Bindings sizes = {},
              Indices indices = Indices::checked);

  /// Calls a function of the program, whose `signature` is in its own sizes. An extent of a result
  /// that does not follow from the arguments gets a new size.
  Values call(const std::string& function, const Signature& signature, const Values& args);

  /// `function` with its first parameters bound to `args`.
  Value closure(const std::string& function, const Signature& signature, const Values& args);
  Values call(const Value& closure, const Values& args);

  /// An `If`. Each function builds a branch and returns its results. An extent that differs between
  /// them gets a new size.
  Values choose(const Value& condition, const std::function<Values()>& then_branch,
                const std::function<Values()>& else_branch);

  /// A `Repeat`, given all but its body. Only the types of its parameters matter; a new size there
  /// may change from turn to turn. `body` is given the parameters, and returns the body's results.
  Values repeat(Repeat loop, const Values& args, const std::function<Values(const Values&)>& body);

  /// Adds any other node. Only the types of `results` matter.
  Values add(Operation operation, const Values& args, Values results);

  /// `value` as `type`, which may differ from its own in symbolic extents. Those are checked at run
  /// time.
  Value coerce(const Value& value, const TensorType& type);

  /// If `results` are those of the last node, and only running it settles their extents, gives them
  /// `types` instead. Says whether it did.
  bool declare(Values& results, const Values& types);

  /// Has the finished function call the value `name`, if no other has that name.
  void suggest_name(const Value& value, const std::string& name);

  /// In the block that is being built.
  size_t node_count() const { return function_.body.nodes.size(); }

  /// Gives `source` to that block's nodes from number `first` on, unless they have one.
  void set_source(size_t first, const SourceNode& source);

  bool has_size(const std::string& size) const { return sizes_.contains(size); }

  /// Results without a name are called "output_0" and so on.
  Function finish(const Values& results, std::vector<std::string> result_names = {});

 private:
  void append(Node node);
  void note_sizes(const Values& values);
  void require_sizes(const Values& values) const;
  Values result_types(const Signature& signature, const Values& args, Bindings sizes);
  Value with_fresh_sizes(const Value& closure, Bindings sizes);

  Function function_;
  NameSupply names_;
  std::set<std::string> sizes_;       ///< In scope.
  std::set<std::string> kept_names_;  ///< Of parameters, and those suggested.
  Renaming suggested_;
};

}  // namespace hone
