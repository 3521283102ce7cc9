#pragma once

#include <cstddef>

#include "compiler/kernel/expr.h"

namespace hone {

/// A kernel's one output lies in a tensor that is longer along one axis. The address that the
/// kernel is handed says where.
struct Slot {
  size_t axis = 0;
  Expr whole_extent;  ///< In the kernel's sizes.

  bool operator==(const Slot&) const = default;
};

}  // namespace hone
