#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "compiler/graph/graph.h"

namespace hone::ops {

/// Evaluates every operation on constants as compiled code would, and simplifies.
Expr fold_literals(const Expr& expr);

/// Finds the elements of small tensors that depend only on constants and symbolic sizes. It
/// evaluates their kernels symbolically, so no operator needs a rule of its own:
///
///     concat(take(shape(x), 0), [-1])  ->  batch, -1
class KnownElements {
 public:
  /// Nodes must come in an order in which they can run.
  void note(const Node& node);

  /// The element of `value` at a row-major place, with no read of any tensor in it.
  std::optional<Expr> find(const std::string& value, int64_t offset);

  /// Null unless `value` is a constant node's.
  const Tensor* constant(const std::string& value) const;

 private:
  std::optional<Expr> evaluate(const Node& node, const std::string& value, int64_t offset);
  std::optional<Expr> evaluate_stage(const Node& call, const Stage& stage, int64_t offset);
  Expr replace_loads(const Node& call, const Expr& expr);

  std::map<std::string, std::shared_ptr<const Node>> definitions_;
  std::map<std::pair<std::string, int64_t>, std::optional<Expr>> found_;
};

}  // namespace hone::ops
