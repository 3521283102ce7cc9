#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/dtype.h"

namespace hone::vm {

/// Arithmetic on sizes, with the meanings of the kernel language. Truth is 0 or 1. Modules store
/// these numbers, so new ones go at the end.
enum class SizeOp : uint8_t {
  constant,
  variable,
  add,
  sub,
  mul,
  div,
  mod,
  trunc_div,
  min,
  max,
  equal,
  less,
};

/// A node's place in its `SizeTable`.
using SizeId = int32_t;

struct SizeNode {
  SizeOp op = SizeOp::constant;
  int64_t a = 0;  ///< A constant's value, a variable's number, or the first operand's id.
  int64_t b = 0;

  auto operator<=>(const SizeNode&) const = default;
};

struct Type {
  DType dtype = DType::f32;
  std::vector<SizeId> shape;
};

/// The value of a variable that nothing has bound yet. Sizes are never negative.
inline constexpr int64_t unbound = -1;

/// The integer expressions of one function.
struct SizeTable {
  std::vector<std::string> variables;
  std::vector<SizeNode> nodes;

  /// `values` has one for each of `variables`. Throws `InputError` on overflow.
  int64_t evaluate(SizeId id, std::span<const int64_t> values) const;

  /// Whether each variable in it is bound.
  bool is_known(SizeId id, std::span<const int64_t> values) const;

  std::string to_text(SizeId id) const;

  /// "f32[batch, 768]".
  std::string to_text(const Type& type) const;
};

/// The product of the ratios between two lists of extents, each taken as at least 1.
double ratio_between(std::span<const int64_t> first, std::span<const int64_t> second);

}  // namespace hone::vm
