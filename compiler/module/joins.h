#pragma once

#include <map>
#include <set>

#include "compiler/graph/graph.h"
#include "compiler/loops/slot.h"

namespace hone {

/// The concatenations that need no code, because the kernel that computes each part can write it
/// straight into the whole. It points into the program.
struct Joins {
  struct Part {
    const Value* whole = nullptr;
    Slot slot;
    int64_t begin = 0;  ///< Along the slot's axis.
  };

  std::set<const KernelCall*> concatenations;
  std::map<const KernelCall*, Part> parts;
};

/// Each part must have a known extent along the joined axis, come from a kernel of the same block,
/// and have no other reader. It may itself be such a concatenation, along the same axis.
Joins find_joins(const Program& program);

/// How many bytes into the whole the part starts.
Expr offset_of(const Joins::Part& part);

}  // namespace hone
