#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ops/emitter.h"

namespace hone::ops {

struct Repetition {
  Expr turns;
  std::vector<Value> carried;  ///< For the first turn.
  std::vector<Value> scanned;  ///< Each turn takes the next row of each.
  /// A `bool` of one element. With it, the body first gives whether there is to be another turn.
  std::optional<Value> condition;
};

/// What a loop's body starts from.
struct Turn {
  std::vector<Value> carried;
  std::vector<Value> rows;
  Value number;  ///< An `i64` scalar, from 0.
};

using LoopBody = std::function<std::vector<Value>(const Turn&)>;

/// Emits a `Repeat`. The body gives the next carried values, and then rows. The results are the
/// last carried values, and then those rows stacked. A carried extent that the body changes becomes
/// symbolic, so `body` may be called several times.
std::vector<Value> repeat(Emitter& graph, const Repetition& repetition, const LoopBody& body);

}  // namespace hone::ops
