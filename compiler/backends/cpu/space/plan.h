#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/cpu/instructions/use.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/product.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// A `Location` by nest number.
struct NestLocation {
  std::optional<size_t> host;
  size_t depth = 0;

  bool operator==(const NestLocation&) const = default;
};

/// A `StageSchedule` that has been checked against its nest, with numbers for names.
struct NestPlan {
  struct Level {
    size_t axis;
    int64_t step;
  };
  struct Packing {
    std::string tensor;
    NestLocation location;
    bool prefetch;
  };

  NestLocation location;
  std::vector<Level> loops;
  size_t parallel_loops = 0;
  /// The loops from here on are all reduced, and run with the accumulators in registers.
  size_t register_depth = 0;
  std::vector<int64_t> tile;  ///< The register tile's extent on each axis.
  std::optional<size_t> vector_axis;
  int lanes = 1;
  std::vector<std::string> fetches;
  std::vector<Packing> packs;
  std::string instruction_name;
  std::optional<InstructionUse> instruction;  ///< Set once the operands are packed for it.
};

/// A reduction takes the rows of a tail whose length is not known this many at a time, then singly.
constexpr int64_t tail_rows(int64_t tile_rows) { return tile_rows > 8 ? 4 : tile_rows > 4 ? 2 : 1; }

/// One for each nest of a structure.
using Plan = std::vector<NestPlan>;

/// Every check of a schedule's loops, locations and packs. Throws `IllegalSchedule`.
Plan plan_of(const Structure& structure, const std::vector<StageSchedule>& stages);

/// The matrix instruction that a nest's plan names or implies. `product` is the nest's. It is the
/// one check that depends on the target. Throws `IllegalSchedule`.
std::optional<InstructionUse> instruction_of(const Nest& nest,
                                             const std::optional<Product>& product,
                                             const NestPlan& plan, const Target& target);

/// Whether a map inside `host` passes over just the part of `tensor` that the host's piece does.
bool can_fetch_for(const Structure& structure, const Nest& nest, const Nest& host,
                   const std::string& tensor);

/// Whether `nest` is the host of `location` or runs within it.
bool runs_within(const Plan& plan, size_t nest, const NestLocation& location);

}  // namespace hone
