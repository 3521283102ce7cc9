#pragma once

#include <set>

#include "compiler/graph/graph.h"

namespace hone {

/// The calls with a result whose last bit can become a whole step in a later kernel, or in a sort.
/// See `tensors_before_steps`.
std::set<const KernelCall*> calls_before_steps(const Program& program);

}  // namespace hone
