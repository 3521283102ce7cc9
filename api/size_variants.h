#pragma once

#include <vector>

#include "compiler/module/build_module.h"

namespace hone {

struct TimedSchedule {
  Schedule schedule;
  double ratio = 1;  ///< Its time over the default's.
};

/// What was checked and timed of a kernel at one set of sizes.
struct TunedSize {
  Dimensions sizes;
  std::vector<TimedSchedule> schedules;  ///< The winner, then the rest from the fastest on.
};

/// Chooses variants that all pack the kernel's constants alike, so that a module stores each weight
/// once. Of the winners' packings it takes the one that slows the other sizes least. A size at
/// which nothing with that packing was timed gets no variant, and is served by the nearest.
std::vector<SizeVariant> choose_variants(const Kernel& kernel, const Target& target,
                                         const std::vector<TunedSize>& tuned);

}  // namespace hone
