#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace hone {

/// A kernel simplified and renamed, so that kernels that differ only in names become equal. Inputs,
/// stages and outputs keep their order. Stored schedules use these names:
///
///     kernel k(x0: f32[n0, 64], const x1: f32[32, 64]) -> (map1: f32[n0, 32]) {
///       sum0[i0 < n0, i1 < 32] = sum(x0[i0, r0] * x1[i1, r0] for r0 < 64)
///       map1[i0, i1] = max(sum0[i0, i1], 0.0)
///     }
struct CanonicalKernel {
  Kernel kernel;
  /// What the original kernel calls each of `sizes_of(kernel)`.
  std::vector<std::string> original_sizes;
};

/// Applying it to its own result changes nothing.
CanonicalKernel canonicalize(const Kernel& kernel);

/// The versioned text of the canonical kernel, which tasks store and `parse_kernel` reads.
std::string canonical_text(const Kernel& kernel);

/// The canonical text with every extent and constant blanked, which neighbouring shapes share. It
/// is only a key, and does not parse.
std::string structure_text(const Kernel& kernel);

}  // namespace hone
