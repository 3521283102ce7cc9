#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/kernel/kernel.h"

namespace hone {

/// How a procedure uses an input of integers, which random ones must suit.
struct IndexUse {
  std::optional<int64_t>
      greatest;  ///< For an input that gives indices, or the bounds of their loops.
  /// It gives both bounds of a loop, as the starts of a sparse matrix's rows do.
  bool is_sorted = false;
};

/// By the inputs' names. The kernel has a procedure, and fixed sizes.
std::map<std::string, IndexUse> index_uses(const Kernel& kernel);

}  // namespace hone
