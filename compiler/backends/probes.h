#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// A kernel that runs as fast as one resource of a device allows.
struct Probe {
  Kernel kernel;
  Schedule schedule;
  int64_t work = 0;  ///< Of one call: operations, or bytes read.
};

/// What to time for a device's roofline.
struct RooflineProbes {
  struct Level {
    Probe reading;
    int64_t capacity = std::numeric_limits<int64_t>::max();  ///< In bytes.
  };

  Probe arithmetic;           ///< Of `f32` multiply-adds, each counted as two.
  std::vector<Level> levels;  ///< From the L2 caches outwards. The last is memory.
};

/// A small kernel of integers, with a schedule that computes it by one matrix instruction in each
/// way that the instruction can be fed. A device that works gives exactly the right result.
struct InstructionProbe {
  std::string instruction;
  std::string kernel;  ///< As text, and so is the schedule.
  std::string schedule;
};

}  // namespace hone
