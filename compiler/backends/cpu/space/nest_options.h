#pragma once

#include <string>
#include <vector>

#include "compiler/backends/cpu/space/core_cost.h"

namespace hone {

/// The order of a nest's reduced axes, and how far each is unrolled.
struct ReductionShape {
  std::vector<size_t> order;
  std::vector<int64_t> unrolled;  ///< In that order.

  bool operator==(const ReductionShape&) const = default;
};

/// Register tiles over the stored axes and the vector axis that fit the target's registers and make
/// good use of them. Like ones are neighbours; `best` is set to the analytic model's favourite.
std::vector<RegisterTile> tile_options(const Profile& profile, const Target& target, size_t& best);

/// At least one, even for a nest that reduces nothing.
std::vector<ReductionShape> reduction_options(const Profile& profile, const Target& target);

/// `tile` with its reduced axes unrolled, as far as the code stays a reasonable size.
RegisterTile unroll_reduction(RegisterTile tile, const ReductionShape& shape);

/// The name of the best matrix instruction for an unrolled tile with these packs. It is empty for
/// an implied one, so that the schedule has the same text as its stored records.
std::string instruction_name(const Profile& profile, const RegisterTile& tile,
                             const std::vector<Pack>& packs, const Target& target);

/// Sizes for pieces of an axis, from the whole of it down to `smallest`.
std::vector<int64_t> piece_options(int64_t extent, int64_t smallest);

std::string describe(const Profile& profile, const RegisterTile& tile);
std::string describe(const Profile& profile, const ReductionShape& shape);

}  // namespace hone
