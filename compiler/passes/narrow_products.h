#pragma once

#include "compiler/graph/graph.h"
#include "compiler/passes/precisions.h"
#include "compiler/passes/region.h"

namespace hone {

/// Makes a region of each sum of `f32` products that has narrower forms, named after its result,
/// and gives it the form that is chosen.
///
///     y = sum(x[i, r] * w[r, j])
///       ->  t = bf16(x);  v = bf16(w);  y = sum(f32(t[i, r]) * f32(v[r, j]))
///
/// Only the product sees the rounding. `t` is a kernel of its own, which products share, and which
/// fusion moves into the kernel that makes `x` if nothing else reads `x`. `v` is a constant stage,
/// so it runs when compiling. Quantised data has codes of type `codes`.
///
/// Needs constants marked, and each product in a kernel of its own.
Function narrow_products(const Function& function, const Precisions& precisions, DType codes,
                         const Chooser& choose);

}  // namespace hone
