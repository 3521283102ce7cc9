#pragma once

#include <optional>

#include "compiler/ops/convolution.h"
#include "compiler/ops/emitter.h"

namespace hone::ops {

struct Deformation {
  Value offsets;              ///< [batch, groups * taps * rank, places...]
  std::optional<Value> mask;  ///< [batch, groups * taps, places...]
  int64_t groups = 1;
};

/// A convolution whose taps move. It interpolates linearly, and x is 0 outside its bounds. `args`
/// are x, w and optionally a bias, with channels first.
Value deformable_convolution(Emitter& graph, const std::vector<Value>& args,
                             const Convolution& options, const Deformation& deformation);

}  // namespace hone::ops
