#pragma once

#include <optional>
#include <set>
#include <string>

#include "compiler/backends/space.h"

namespace hone {

/// The kernels that compute some stages for code that is not made from stages.
struct SplitStages {
  std::optional<Kernel> prepare;  ///< For those of constants. It runs when compiling.
  std::optional<Kernel> at_call;  ///< For the others. It may read the outputs of `prepare`.
};

/// Names in `wanted` that are no stages are passed over.
SplitStages split_stages(const Kernel& kernel, const std::set<std::string>& wanted);

/// As a `Space` gives it for a kernel with no plug-in and no guard.
Schedule usual_schedule(const Kernel& kernel, Target target);

}  // namespace hone
