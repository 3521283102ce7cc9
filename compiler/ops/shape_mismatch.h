#pragma once

#include "runtime/base/error.h"

namespace hone::ops {

/// Operands whose shapes do not fit each other. No engine could run such a node.
struct ShapeMismatch : InputError {
  using InputError::InputError;
};

}  // namespace hone::ops
