#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "runtime/target/target.h"

namespace hone {

/// What things cost on one kind of core. Each field is a quantity that a short loop can measure.
/// The defaults are round figures for a recent core: they need only rank schedules.
struct CpuPrices {
  double cycles_per_second = 3.6e9;

  // Issue.
  double vectors_per_cycle = 2;     ///< Multiply-adds that start in a cycle, and likewise loads.
  double vector_unit_bytes = 64;    ///< A wider instruction runs in parts.
  double multiply_add_latency = 4;  ///< In cycles.
  /// The share of the less busy unit's time, arithmetic or memory, that adds to the busier one's.
  double interference = 0.15;
  double loop_cycles = 8;  ///< Entering and leaving a loop, with its share of mispredicted exits.
  /// That the decoded-instruction cache holds. Longer code is slower to run.
  double cached_instructions = 3000;

  // Tile registers. These are Intel's figures for Sapphire Rapids, which no device has confirmed.
  double tile_product_latency = 52;
  double tile_row_load_cycles = 0.5;
  double tile_store_latency = 200;

  // Accesses, as multiples of the load of one vector.
  double gather_lane_loads = 2.5;
  double scatter_lane_loads = 4;
  /// A spilled accumulator is loaded and stored at every step, and lengthens its chain.
  double spill_loads = 12;
  /// Results stream from beyond L1, where a short row is fetched less well.
  double row_start_loads = 4;

  // Caches. Their sizes are the target's.
  std::array<double, 3> bytes_per_cycle{40, 18, 7};  ///< Into L1, L2 and L3.
  /// How long the core stands still for each byte of a constant that enters those caches with no
  /// software prefetch. It is 0 where the hardware hides the wait.
  std::array<double, 3> wait_cycles_per_byte{0, 0, 1.0 / 7};
  /// For a line from beyond L2 that was not prefetched. Several such misses overlap.
  double miss_cycles = 16;
  double prefetched_streams = 64;  ///< That the hardware follows at once.
  /// What it adds to the time to read memory in several streams at once, and not in one.
  double several_streams_loss = 0;
  int64_t l1_way_bytes = 4096;        ///< Addresses this far apart share a set.
  double l1_spare_ways = 6;           ///< That one operand may fill before it evicts its own lines.
  double copy_line_cycles = 5;        ///< To pack one cache line whose elements are in order.
  double transpose_line_cycles = 14;  ///< To pack one whose elements are not.

  // Threads.
  double launch_cycles = 2500;  ///< Starting the pool on a parallel loop, and joining it.
  double task_cycles = 40;
};

/// Those that the target carries, and the rest from the nearest row of the built-in table.
CpuPrices prices_of(const Target& target);

/// Whether the table has a row that was measured on this very core.
bool is_known_core(const Target& target);

/// Some of `CpuPrices`, as `Target::prices` holds them.
using NamedPrices = std::map<std::string, double>;

/// Each price that a target may carry, brought within the range that real cores span.
NamedPrices name_prices(CpuPrices prices);

/// Throws `InputError` for a price outside that range. Unknown names are ignored.
void require_plausible(const NamedPrices& prices);

}  // namespace hone
