#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/ptx/machine/fault.h"
#include "tests/ptx/machine/tensor_map.h"

namespace ptx {

/// The body of a kernel, whose first line is line 1. It finds these registers set:
///
///     t       the thread's number                    memory   the address of global memory
///     tile    the address of 32 KiB of shared        mine     memory + 4 * t
///     slot    tile + 4 * t                           map      the address of the tensor map
///
/// It may use the predicates p and q, and h0 to h3, r0 to r63 and d0 to d3 of 16, 32 and 64 bits.
struct Snippet {
  std::string body;
  uint32_t threads = 32;
  std::vector<uint32_t> memory = std::vector<uint32_t>(256);
  TensorMap map;  ///< Its address is an offset in `memory`.
  std::string header = ".version 8.4 .target sm_90a";

  /// Runs one block, and returns the memory.
  std::vector<uint32_t> run() const;
  /// Empty if there is none.
  std::string fault() const;
  /// Replaces the first `from` in the body.
  Snippet with(const std::string& from, const std::string& to) const;
};

}  // namespace ptx
