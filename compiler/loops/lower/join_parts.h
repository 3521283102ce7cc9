#pragma once

#include <optional>
#include <vector>

#include "compiler/loops/lower/lowered_kernel.h"

namespace hone {

struct LoweredPart {
  Kernel kernel;
  LoweredKernel lowered;
  std::optional<bool>
      runs_if;  ///< The guard's result under which it runs. The guard itself always runs.
};

/// Makes one kernel of the loops of a guard, which comes first, and of the parts that it chooses
/// between. The guard's one output, a flag, becomes scratch. No pass has run on the parts yet.
///
///     passes = guard(x);  if (passes) y = rewritten(x);  if (!passes) y = direct(x)
LoweredKernel join_parts(const Kernel& kernel, std::vector<LoweredPart> parts);

/// `stage`, reading the inputs of `part` in the shapes that `whole` gives them. A part's schedule
/// may have merged their axes.
Stage with_shapes_of(const Kernel& whole, const Kernel& part, const Stage& stage);

}  // namespace hone
