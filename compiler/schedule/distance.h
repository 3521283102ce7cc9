#pragma once

#include "compiler/schedule/schedule.h"

namespace hone {

/// How unlike two schedules are; 0 for equal ones. They may be of kernels whose extents differ.
/// Other rewrites or placements count for far more than any loops do.
double distance(const Schedule& a, const Schedule& b);

}  // namespace hone
