#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/backends/cpu/space/plan.h"
#include "runtime/target/target.h"

namespace hone {

struct PackedKernel {
  Structure structure;
  Plan plan;                               ///< Has no packs left.
  std::map<std::string, Pack> prefetched;  ///< By the names of their copies.
};

/// Turns each pack into a stage of its own that the reduction reads instead. With a register tile
/// of 64 on j, and zeros past the end of w:
///
///     sum(x[i, r] * w[r, j])
///     ->  p[j, r, l] = w[r, 64 * j + l];  sum(x[i, r] * p[j / 64, r, j % 64])
///
/// For a matrix instruction, the copy's last dimensions follow the layout of its operand.
PackedKernel pack_operands(Structure structure, std::vector<StageSchedule> stages,
                           const Target& target);

}  // namespace hone
