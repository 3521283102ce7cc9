#pragma once

#include <algorithm>

#include "compiler/backends/gpu/space/grid.h"
#include "compiler/backends/gpu/space/prices.h"

namespace hone::gpu {

inline double real(int64_t value) { return static_cast<double>(value); }

/// One pass through some part of a nest's code.
struct Pass {
  double instructions = 0;  ///< Of a thread.
  double wavefronts = 0;    ///< Of a warp, through the load unit.
  double bytes = 0;         ///< That a block draws from the L2 cache.
  double waits = 0;         ///< Cycles that a thread stalls, unless other warps have work.
  double multiplying = 0;   ///< Cycles for which a block keeps its unit's tensor cores busy.
  double live_values = 0;

  void add(const Pass& other, double times) {
    instructions += times * other.instructions;
    wavefronts += times * other.wavefronts;
    bytes += times * other.bytes;
    waits += times * other.waits;
    multiplying += times * other.multiplying;
    live_values = std::max(live_values, other.live_values);
  }
};

/// What the blocks of one nest do.
struct NestCost {
  Pass total;  ///< Of one block.
  double blocks = 1;
  double steps = 1;
  double registers = 0;
  /// What blocks that run together read, summed over the waves in which they run; 0 if unknown.
  double wave_bytes = 0;
};

/// One launch: what it does, and where its cycles go.
struct LaunchCost {
  const Grid* costliest = nullptr;
  Pass total;
  double steps = 0;
  double blocks = 1;
  double threads = 1;
  double registers = 0;
  double shared_bytes = 0;
  double memory_bytes = 0;
  double resident = 1;  ///< Blocks that share a unit at once.
  double issuing = 0, loading = 0, multiplying = 0, waiting = 0, fetching = 0, combining = 0;
  double cycles = 0;
};

/// Fills in `resident` and the cycles, from what comes before them and `combining`.
void price(LaunchCost& cost, const Gpu& gpu, const GpuPrices& prices);

}  // namespace hone::gpu
