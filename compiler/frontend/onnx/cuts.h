#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/rename.h"

namespace hone::onnx {

/// An extent `min(whole, limit)`, as when a mask is cut to the number of keys. Broadcast against
/// `whole`, it gives `whole`, unless that is 1 and the limit is 0. An extent that allows for this
/// case hides from the passes that the scores have as many keys as the values.
struct Cut {
  Expr whole;
  Expr limit;

  bool operator==(const Cut&) const = default;
};

/// The cuts for which `requirement` rules out that case, since it needs their broadcast to be
/// `whole`, or the same extent in `namesakes`.
std::vector<Cut> cuts_filled_by(const Expr& requirement, const Renaming& namesakes);

/// `shape` with `max(limit, 1)` for the limit of each of those cuts.
Shape with_filled_cuts(Shape shape, const std::vector<Cut>& cuts);

}  // namespace hone::onnx
