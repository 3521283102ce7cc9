#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/target/target.h"
#include "session/remote/fleet_request.h"

namespace hone {

/// The fastest that a device ran generated code, on all of a target's threads.
struct Roofline {
  struct Level {
    int64_t capacity = 0;  ///< In bytes; the last level is memory, which holds everything.
    double bytes_per_second = 0;
  };

  double flops_per_second = 0;  ///< Of `f32` multiply-adds, each counted as two.
  double integer_speedup = 1;   ///< Not measured, but taken from the back end.
  bool widens_bytes = false;    ///< Likewise.
  std::vector<Level> levels;    ///< From the L2 caches outwards.

  /// How fast data is read when the program's working set is this large.
  double bandwidth(int64_t working_set) const;
  /// "L2", "L3" or "memory".
  std::string level_name(size_t level) const;
};

/// On the pool if `fleet` has a key, and otherwise here. It takes about a second. Throws
/// `InputError` if the device cannot run the target's code.
Roofline measure_roofline(const Target& target, const FleetRequest& fleet = {});

}  // namespace hone
