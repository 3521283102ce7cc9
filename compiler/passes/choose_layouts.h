#pragma once

#include "compiler/graph/graph.h"
#include "compiler/passes/region.h"

namespace hone {

/// Stores with their channels last the tensors that lie between a convolution and a later
/// convolution, pool or other reduction. It permutes the axes of the stages that make them and the
/// indices of the loads that read them, so it adds no kernel.
///
/// Parameters, results, constants and whatever a node other than a kernel call or a reshape reads
/// keep their layout. So does a lone convolution. Needs constants marked.
///
/// Each convolution whose result would move is a region, and may keep its channels first.
Function choose_layouts(const Function& function, const Chooser& choose);

}  // namespace hone
