#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Replaces calls with their callees' bodies, so that constants and fusion reach across them. A
/// call stays if its callee is large or still makes calls, as a recursive one does, or if the
/// extents at its boundary need checking at run time. Functions that this leaves unused are
/// dropped.
Program inline_calls(const Program& program);

}  // namespace hone
