// When each instruction runs, and whether the tokens order all that must be ordered.
#pragma once

#include "instructions.h"

namespace npu {

struct Timeline {
  std::vector<size_t> order;  ///< The instructions' numbers, in an order that the tokens allow.
  int64_t cycles = 0;
  int64_t product_cycles = 0;
};

/// Throws `std::runtime_error` for an address outside a scratchpad, a deadlock, or a missing
/// dependency: two queues use an entry, one writes it, and no chain of tokens orders them. That is
/// found even if the timing happens to be lucky.
Timeline play_queues(const Program& program);

}  // namespace npu
