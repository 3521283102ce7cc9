#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "compiler/backends/cpu/space/plan.h"
#include "compiler/loops/span.h"

namespace hone {

/// Stages with one reduced axis, of which they need only `span`.
struct ShortReductions {
  std::set<std::string> stages;
  Span span;

  void apply_to(const Nest& nest, Region& region) const;
};

/// The values that `index` takes in a region of `nest`. None if it cannot be followed.
std::optional<Span> span_of(const Expr& index, const Nest& nest, const Region& region,
                            const LoopBuilder& builder);

/// For each nest placed at `location`, the region to compute so that all that runs there finds what
/// it reads. `host` is what the loops around `location` have left of the host's axes.
///
///     y[i] = p[i] + p[i + 2], with i in [8 * t, 8 * t + 8)  ->  p over [8 * t, 8 * t + 10)
std::map<size_t, Region> regions_at(const Structure& structure, const Plan& plan,
                                    const NestLocation& location, const Region& host,
                                    const ShortReductions& shortened, LoopBuilder& builder);

}  // namespace hone
