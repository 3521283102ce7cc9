#pragma once

#include <cstdint>
#include <string>

#include "compiler/graph/graph.h"

namespace hone {

/// Lets matrix units copy the factors of large 8-bit and 16-bit products in aligned runs of
/// `run_bytes`. An argument that does not lie so gets a kernel that copies it, with a reduced axis
/// last. Both factors are padded with zeros along that axis, to whole runs.
///
///     y[h, w, k] = sum(x[c, h + r, w + s] * f[k, c, r, s] for c < 3, ...)
///       ->  t[h, w, c < 8] = select(c < 3, x[c, h, w], 0);  y = sum(t[h + r, w + s, c] * ...)
///
/// Needs constants marked. It leaves their order to the schedule, which repacks them for free.
Function align_factors(const Function& function, int64_t run_bytes);

/// Whether `input` is a factor of such a product in `consumer`, and fusing the element-wise
/// `producer` could leave it in no runs.
bool breaks_runs(const Kernel& producer, const Kernel& consumer, const std::string& input);

}  // namespace hone
