#pragma once

#include <functional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/loops/loop_pass.h"
#include "compiler/schedule/schedule.h"
#include "runtime/base/bytes.h"
#include "runtime/target/target.h"
#include "runtime/vm/bytecode.h"
#include "runtime/vm/module.h"

namespace hone {

/// A schedule, and the values of the kernel's symbolic sizes that it is best for.
struct SizeVariant {
  Schedule schedule;
  Dimensions sizes;
  bool is_exact = false;  ///< It serves only those sizes, and any in the range below.
  Dimensions least;       ///< Both are empty if there is no such range.
  Dimensions most;
};

/// Gives a canonical kernel at least one variant that is not exact. A call takes the one
/// whose sizes are nearest to its own. It is asked once for each distinct kernel, from several
/// threads at once.
using ScheduleLookup = std::function<std::vector<SizeVariant>(const Kernel& canonical)>;

/// Is told that LLVM crashed on a schedule of one of `find_distinct_kernels`, and another was used.
using FallbackObserver = std::function<void(size_t kernel, const std::string& crash)>;

/// A module whose kernels are yet to be linked.
struct Build {
  struct Code {
    std::string object;
    std::vector<std::string> sizes;  ///< In the order in which it takes them.
    Expr common_scratch_bytes;
    Expr thread_scratch_bytes;
  };

  vm::Executable executable;  ///< It has no image.
  std::vector<Code> kernels;  ///< For each of the executable's.
};

/// Compiles a program that has been through the passes. The same arguments give the same bytes.
/// Move the program in, and each weight is freed once it has been packed. Kernels' symbols start
/// with `prefix`.
Build build_unlinked(Program program, const Target& target, const ScheduleLookup& lookup,
                     const LoopPass& pass = {}, const FallbackObserver& on_fallback = {},
                     const std::string& prefix = {});

Bytes link_module(Build build);

/// Does both.
Bytes build_module(Program program, const Target& target, const ScheduleLookup& lookup,
                   const LoopPass& pass = {});

}  // namespace hone
