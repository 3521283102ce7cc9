#pragma once

#include <vector>

#include "compiler/backends/cpu/space/nest_choices.h"

namespace hone::cpu {

/// How an axis of some nest moves with the axes of the last nest.
struct AxisLink {
  AxisSet follows = 0;
  bool is_same = false;  ///< It is the one axis that it follows, element for element.
};

/// For each nest, a link for each axis.
using AxisLinks = std::vector<std::vector<AxisLink>>;

AxisLinks link_axes(const Analysis& analysis);

/// Whether a nest can compute just the part of its result that a piece of another nest reads.
bool can_run_in_pieces(const Structure& structure, const Nest& nest);

/// Turns decisions into loops and locations. Every nest gets the same shape of loops:
///
///     pieces of the stored axes, parallel; a block of the reduction; register tiles; the reduction
///
/// If `is_tiled`, the other nests run inside the pieces of the last one, where they can.
std::vector<StageSchedule> arrange_loops(const Analysis& analysis, const AxisLinks& links,
                                         const std::vector<NestDecisions>& decisions, bool is_tiled,
                                         const Target& target);

}  // namespace hone::cpu
