#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tests/ptx/machine/program.h"

namespace ptx {

/// Global memory is the host's. This has the size of each allocation, by its address.
using Allocations = std::map<uint64_t, uint64_t>;

struct Launch {
  Extents blocks{1, 1, 1};
  Extents threads{1, 1, 1};
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
};

/// Lays out the values that `values` points to, one for each of the entry's parameters.
std::vector<std::byte> pack_parameters(const Entry& entry, const void* const* values);

/// Runs the blocks one after another. Throws `Fault`, which names the line, block and warp.
void run(const Entry& entry, const Launch& launch, const Allocations& allocations);

}  // namespace ptx
