#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/module/caches.h"
#include "compiler/module/joins.h"
#include "runtime/target/target.h"

namespace hone {

/// What a kernel call has to do with the program's `Caches`.
enum class CallRole : uint8_t {
  ordinary,
  copies_cache,    ///< It runs only without a session.
  writes_cache,    ///< It runs only in a session.
  follows_caches,  ///< A session leaves it out when only the caches are wanted.
};

struct DistinctKernel {
  std::string name;  ///< For people; distinct within the program.
  Kernel kernel;     ///< Canonical.
  std::string text;  ///< `canonical_text(kernel)`, by which the database knows it.
  /// For each call of it, what the caller names each of `sizes_of(kernel)`.
  std::vector<std::vector<std::string>> calls;
  /// The distinct layouts that its calls write in, each of which needs its own code.
  std::vector<std::optional<Slot>> slots;
  std::set<CallRole> roles;          ///< Of its calls.
  std::vector<SourceNodes> sources;  ///< For each call.
  /// For each call, about how often the loops around it repeat it, in the caller's sizes.
  std::vector<Expr> turns;

  bool has_only(CallRole role) const { return roles.size() == 1 && roles.contains(role); }
};

/// The kernels of a program, with those that differ only in names, or in where they start to read
/// their inputs, merged.
struct DistinctKernels {
  /// `kernels[kernel].calls[call]`, which writes to `slots[slot]`.
  struct Callee {
    size_t kernel = 0;
    size_t call = 0;
    size_t slot = 0;
    /// As in `ShiftedKernel`.
    std::vector<Expr> offsets;
    std::optional<Expr> condition;
  };

  std::vector<DistinctKernel> kernels;          ///< In order of first call.
  std::map<const KernelCall*, Callee> callees;  ///< Points into the program, and into `caches`.
  Joins joins;                                  ///< Its concatenations are in neither.
  Caches caches;
};

DistinctKernels find_distinct_kernels(const Program& program, const Target& target);

}  // namespace hone
