#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/vm/sizes.h"

namespace hone {

/// Translates a function's size expressions into its `SizeTable`, sharing equal nodes.
class SizeScope {
 public:
  /// The variable that each name in scope stands for.
  using Names = std::map<std::string, int32_t>;

  explicit SizeScope(vm::SizeTable& table) : table_(&table) {}

  /// Makes `name` stand for a new variable, and returns its number.
  int32_t declare(const std::string& name);

  /// Declares each size that stands alone as an extent and is not yet in scope.
  void declare_extents(const Shape& shape);

  /// Throws `InputError` for a size that is not in scope, or arithmetic that is not on integers.
  vm::SizeId translate(const Expr& expr);
  vm::Type translate(const TensorType& type);

  /// Save and restore them around a branch.
  Names names;

 private:
  vm::SizeId node(vm::SizeOp op, int64_t a, int64_t b = 0);
  vm::SizeId constant(int64_t value) { return node(vm::SizeOp::constant, value); }
  vm::SizeId negation(vm::SizeId truth) { return node(vm::SizeOp::sub, constant(1), truth); }
  vm::SizeId translate_operation(const Expr& expr);

  vm::SizeTable* table_;
  std::map<vm::SizeNode, vm::SizeId> ids_;
  std::vector<int64_t> operations_;  ///< In evaluating each node.
};

}  // namespace hone
