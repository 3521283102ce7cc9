#pragma once

#include <optional>
#include <vector>

#include "compiler/backends/cpu/space/plan.h"
#include "compiler/backends/cpu/space/prices.h"
#include "compiler/schedule/profile.h"
#include "runtime/target/target.h"

namespace hone {

/// Lanes whose elements lie in so many rows are shuffled into place, and not gathered.
constexpr int64_t most_shuffled_rows = 4;

/// The innermost, unrolled part of a nest's schedule.
struct RegisterTile {
  std::vector<int64_t> sizes;
  std::optional<size_t> vector_axis;
  int lanes = 1;
  std::optional<InstructionUse> instruction;

  bool operator==(const RegisterTile&) const = default;

  /// The vectors or scalars that the tile has along `axes`.
  int64_t points(AxisSet axes = ~AxisSet{0}) const;
};

/// Cycles for one pass over `extents`, with every operand in the first-level cache.
struct CoreCost {
  double arithmetic = 0;  ///< In the innermost loop, were the arithmetic units the only limit.
  double memory = 0;      ///< Likewise for loads and stores.
  double body = 0;        ///< All of the innermost loop.
  double finish = 0;      ///< Starting accumulators, the epilogue and the stores.
  double spilled_registers = 0;
  double code_instructions = 0;

  double total() const { return body + finish; }
};

/// A bit for each access that reads a packed copy, as the functions below take it.
uint64_t packed_accesses(const Profile& profile, const NestPlan& plan);

CoreCost core_cost(const Profile& profile, const RegisterTile& tile,
                   const std::vector<int64_t>& extents, uint64_t packed, const Target& target);

/// Rows a multiple of a page apart share one set of the first-level cache, and evict each other
/// before their lines are used up. This is the share of the core's time that is lost when `tiles`
/// register tiles' rows of an unpacked operand are wanted at once.
double conflict_loss(const Profile& profile, const Access& access, const std::vector<int64_t>& tile,
                     int tiles, const CpuPrices& prices);

/// The lanes of a full register for this nest's values, or fewer for a short axis.
int lanes_for(const Profile& profile, size_t axis, const Target& target);

}  // namespace hone
