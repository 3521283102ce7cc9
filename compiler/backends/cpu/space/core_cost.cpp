#include "compiler/backends/cpu/space/core_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/backends/cpu/instructions/byte_dot.h"
#include "compiler/backends/cpu/instructions/match.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

/// A window's loops are too short to reach a steady pace, and the tiles around them overlap less.
/// This and the prices of a window's spills and tests rank the recorded timings best.
constexpr double rolled_window_slowdown = 1.4;

/// Accesses as the work that they make for the load units, and for the arithmetic units.
struct Traffic {
  double loads = 0;
  double shuffles = 0;

  void operator+=(const Traffic& more) {
    loads += more.loads;
    shuffles += more.shuffles;
  }
};

class TileCost {
 public:
  TileCost(const Profile& profile, const RegisterTile& tile, uint64_t packed, const Target& target)
      : profile_(profile),
        tile_(tile),
        packed_(packed),
        target_(target),
        prices_(prices_of(target)),
        stored_(profile.stored_axes < 64 ? only(profile.stored_axes) - 1 : ~AxisSet{0}) {}

  /// Adds `count` runs of the tile, of which `finishes` end a reduction.
  void add_to(CoreCost& cost, double count, double finishes, bool has_reduction_loop) const {
    if (tile_.instruction && tile_.instruction->has_tiles())
      return add_tile_registers(*tile_.instruction, cost, count, finishes);
    const double rate = issue_rate();
    // A tail of one term has nothing to gain from a matrix instruction.
    const InstructionUse* use = tile_.instruction && tile_.sizes[tile_.instruction->depth_axis] > 1
                                    ? &*tile_.instruction
                                    : nullptr;
    const double spills = std::max(0.0, (has_reduction_loop ? registers(use) : window_registers()) -
                                            target_.vector_registers());
    Traffic moved = accesses(Access::Role::operand);
    if (!profile_.reduces()) moved += accesses(Access::Role::result);
    double arithmetic = instructions(profile_.body, ~AxisSet{0}) + moved.shuffles;
    arithmetic += profile_.byte_dots * static_cast<double>(tile_.points()) *
                  (byte_dot_instructions(target_, tile_.lanes) - 1);
    double steps = static_cast<double>(tile_.points()) / accumulators();
    if (use != nullptr) {
      const int64_t terms = tile_.sizes[use->depth_axis];
      const double share =
          static_cast<double>(ceil_div(terms, use->row->depth)) / static_cast<double>(terms);
      steps *= share;
      moved.loads *= share;
      arithmetic = use->row->cost.instructions * (steps * accumulators()) +
                   use->row->cost.conversions * share * operand_points();
      // A lone row costs as much as a pair, and its halves are exchanged twice.
      if (const int64_t rows = tile_.sizes[use->row_axis]; use->has_pairs() && rows % 2 != 0)
        arithmetic += 4 * steps * accumulators() / static_cast<double>(rows);
    } else if (const std::optional<Product>& product = profile_.product;
               product && is_integer(product->sum_type) &&
               instruction_depth(*product, target_) > 1) {
      arithmetic *= 2;  // Only a matrix instruction fuses an integer product with its addition.
    }
    const double memory = moved.loads + (has_reduction_loop ? prices_.spill_loads * spills * steps
                                                            : window_spill_loads(spills));
    double cycles =
        (std::max(arithmetic, memory) + prices_.interference * std::min(arithmetic, memory)) /
            rate +
        0.5;
    if (has_reduction_loop) {
      const double links = profile_.merge
                               ? merge_links()
                               : steps * std::max(profile_.body.back().instructions * 0.5, 1.0);
      const double latency =
          prices_.multiply_add_latency * (use != nullptr ? use->row->cost.latency : 1);
      cycles = std::max(cycles, latency * links) * conflict_slowdown();
    }
    if (has_reduction_loop && is_window()) cycles *= rolled_window_slowdown;
    cost.arithmetic += count * arithmetic / rate;
    cost.memory += count * memory / rate;
    cost.body += count * cycles;
    cost.spilled_registers = std::max(cost.spilled_registers, spills);
    cost.code_instructions += arithmetic + memory;
    if (finishes > 0 && profile_.reduces()) add_finish(cost, finishes, has_reduction_loop);
  }

 private:
  /// A product takes a cycle for each of its rows, however few terms it has.
  void add_tile_registers(const InstructionUse& use, CoreCost& cost, double count,
                          double finishes) const {
    const auto rows = static_cast<double>(tile_.sizes[use.row_axis]);
    const auto vectors = static_cast<double>(tile_.points(only(use.vector_axis)));
    const double runs = static_cast<double>(tile_.sizes[use.depth_axis]) / use.row->depth;
    const double arithmetic = rows * vectors;
    const double memory = prices_.tile_row_load_cycles * (rows + vectors * runs);
    cost.arithmetic += count * arithmetic;
    cost.memory += count * memory;
    cost.body += count * (std::max({arithmetic, memory, prices_.tile_product_latency}) +
                          prices_.interference * memory);
    if (finishes == 0) return;
    cost.finish += finishes * (prices_.tile_store_latency + 2 * rows * vectors);
    add_finish(cost, finishes, true);
  }

  void add_finish(CoreCost& cost, double finishes, bool has_reduction_loop) const {
    Traffic stored = accesses(Access::Role::epilogue);
    stored += accesses(Access::Role::result);
    const double ending = instructions(profile_.epilogue, stored_) + stored.loads + stored.shuffles;
    const double across_lanes =
        reduces_lanes() ? halving_cycles() * std::log2(tile_.lanes) + 10 : 0;
    cost.finish += finishes * (ending / issue_rate() + across_lanes +
                               (has_reduction_loop ? prices_.loop_cycles : 1));
    cost.code_instructions += ending;
  }

  /// To combine the two halves of each result's vector.
  double halving_cycles() const {
    const auto results = static_cast<double>(tile_.points(stored_));
    if (!profile_.merge) return 3 * results;
    return std::max(prices_.multiply_add_latency * merge_links(),
                    (profile_.merge->instructions * results + accumulators()) / issue_rate());
  }

  /// The latency of one merge of tuples, in multiply-adds.
  double merge_links() const { return std::max(profile_.merge->depth * 0.5, 1.0); }

  /// Of this tile's vectors, in a cycle.
  double issue_rate() const {
    const double unit_bytes = std::min<double>(prices_.vector_unit_bytes, target_.vector_bytes());
    return prices_.vectors_per_cycle /
           std::max(1.0, static_cast<double>(tile_.lanes * profile_.widest_bytes) / unit_bytes);
  }

  bool reduces_lanes() const {
    return tile_.vector_axis && profile_.is_reduced(*tile_.vector_axis);
  }
  bool is_vector(AxisSet axes) const { return tile_.vector_axis && has(axes, *tile_.vector_axis); }

  double accumulators() const {
    if (profile_.merge)
      return static_cast<double>(tile_.points(stored_) * profile_.merge->accumulators);
    return static_cast<double>(
        tile_.points(stored_ | (tile_.vector_axis ? only(*tile_.vector_axis) : 0)));
  }

  double instructions(const std::vector<Work>& work, AxisSet within) const {
    double total = 0;
    for (const Work& item : work)
      total += item.instructions * static_cast<double>(tile_.points(item.axes & within));
    return total;
  }

  double operand_points() const {
    double count = 0;
    for (const Access& access : profile_.accesses) {
      if (access.role == Access::Role::operand)
        count += static_cast<double>(tile_.points(access.axes));
    }
    return count;
  }

  /// Points that read the same element, as a sliding window's do, share a load.
  double distinct_loads(const Access& access) const {
    double count = static_cast<double>(tile_.points(access.axes)) * access.copies;
    for (const Access::Dimension& dimension : access.dimensions) {
      double points = 1;
      double span = 1;
      for (const Access::Term& term : dimension.terms) {
        if (tile_.vector_axis == term.axis) points = 0;
        points *= static_cast<double>(tile_.sizes[term.axis]);
        span += std::floor(std::fabs(term.scale) * static_cast<double>(tile_.sizes[term.axis] - 1));
      }
      if (dimension.is_regular && span < points) count *= span / points;
    }
    return count;
  }

  /// Whether each result reduces a few neighbours of one element, as in a pool or a depthwise
  /// convolution.
  bool is_window() const {
    constexpr double most_window_points = 49;
    const auto is_reduced_alone = [&](const Access::Dimension& dimension) {
      return dimension.terms.size() == 1 && profile_.is_reduced(dimension.terms[0].axis);
    };
    const std::vector<Access::Dimension>& dimensions = profile_.accesses[0].dimensions;
    return profile_.reduced_points() <= most_window_points &&
           std::ranges::none_of(dimensions, is_reduced_alone) &&
           std::ranges::any_of(dimensions, [](const auto& each) { return each.terms.size() > 1; });
  }

  bool slides() const {
    return std::ranges::any_of(profile_.accesses, [&](const Access& access) {
      return distinct_loads(access) < static_cast<double>(tile_.points(access.axes));
    });
  }

  /// The cost of one vector.
  Traffic access_cost(const Access& access, bool is_packed) const {
    const bool writes = access.role == Access::Role::result;
    const double row = (writes ? 2 : 1) + (access.is_guarded && !is_packed ? 0.7 : 0);
    if (!is_vector(access.axes)) return {writes ? 1 : row * 0.9};
    const size_t axis = tile_.vector_axis.value();
    if (is_packed) return {1};
    if (access.strides[axis] == 1) {
      // A row that starts anywhere crosses a cache line about once in each 64 bytes.
      const bool is_aligned =
          std::ranges::all_of(access.strides, [&](const std::optional<int64_t>& stride) {
            return !stride || *stride == 1 || *stride % tile_.lanes == 0;
          });
      return {is_aligned ? row : row * (1 + tile_.lanes / 24.0)};
    }
    if (access.strides[axis] == 2 && !writes) return {3 * row, 1.5};
    const int64_t stride = access.strides[axis].value_or(0);
    const auto rows = static_cast<double>(std::abs(stride));
    const bool is_near = stride != 0 && rows <= most_shuffled_rows;
    const double lane_loads = writes ? prices_.scatter_lane_loads : prices_.gather_lane_loads;
    const Traffic gathered{lane_loads * tile_.lanes, 1.0 * tile_.lanes};
    const auto walk = std::ranges::find(access.walks, axis, &Access::Walk::axis);
    for (size_t other = 0; other < tile_.sizes.size(); ++other) {
      if (access.strides[other] != 1 || tile_.sizes[other] < 2) continue;
      if (is_near && tile_.sizes[other] == stride) return {1.5 * row, 1.5 * (rows - 1)};
      const auto width = static_cast<double>(std::min<int64_t>(tile_.sizes[other], tile_.lanes));
      return {1.5 * row * tile_.lanes / width, 1.5 * std::log2(tile_.lanes)};
    }
    if (is_near && !writes) return {1.5 * rows * row, 1.5 * std::max(rows - 1, 1.0)};
    if (walk == access.walks.end()) return gathered;
    const int64_t size = tile_.sizes[axis];
    const bool is_whole = size == profile_.extents[axis] && !has(profile_.symbolic, axis);
    if (walk->period > 0 && (size % walk->period == 0 || is_whole)) return {1.5 * row, 1};
    if (walk->run == 0) return gathered;
    // Each vector is tested, and gathered if it does not lie straight.
    const double share =
        walk->run % tile_.lanes == 0
            ? 0
            : std::min(1.0, static_cast<double>(tile_.lanes) / static_cast<double>(walk->run));
    return {2 * row + share * gathered.loads, 4 + share * gathered.shuffles};
  }

  bool is_packed(size_t access) const { return access < 64 && has(packed_, access); }

  Traffic accesses(Access::Role role) const {
    Traffic total;
    for (size_t i = 0; i < profile_.accesses.size(); ++i) {
      const Access& access = profile_.accesses[i];
      if (access.role != role) continue;
      // Rows that are transposed or gathered are read anew for each tap of a window.
      const int64_t stride =
          is_vector(access.axes) ? access.strides[tile_.vector_axis.value()].value_or(0) : 0;
      const double count = std::abs(stride) > most_shuffled_rows && !is_packed(i)
                               ? static_cast<double>(tile_.points(access.axes)) * access.copies
                               : distinct_loads(access);
      const Traffic each = access_cost(access, is_packed(i));
      total += {count * each.loads, count * each.shuffles};
      // The vectors of one row share its test, and the choice of its address.
      if (access.is_guarded && !is_packed(i) && is_vector(access.axes))
        total.loads += 2 * count / static_cast<double>(tile_.points(only(*tile_.vector_axis)));
      if (role != Access::Role::operand && profile_.reduces() && is_vector(access.axes)) {
        total.loads +=
            prices_.row_start_loads *
            static_cast<double>(tile_.points(access.axes & ~only(tile_.vector_axis.value())));
      }
    }
    return total;
  }

  double conflict_slowdown() const {
    double slowdown = 1;
    for (size_t i = 0; i < profile_.accesses.size(); ++i) {
      if (!is_packed(i))
        slowdown += conflict_loss(profile_, profile_.accesses[i], tile_.sizes, 1, prices_);
    }
    return slowdown;
  }

  /// A weight that is made from a word of codes and a scale needs a mask, and for each vector the
  /// weight itself and what a zero point takes off it.
  double decoding_registers() const {
    const auto is_weight = [](const Access& access) {
      return access.role == Access::Role::operand && access.is_constant;
    };
    if (std::ranges::count_if(profile_.accesses, is_weight) < 2 || !tile_.vector_axis) return 0;
    return 1 + 2 * static_cast<double>(tile_.points(only(*tile_.vector_axis)));
  }

  /// Each point takes all the words of its term in turn. Those along the tile's shorter side are
  /// held throughout, and those of the longer side while it stands still.
  double registers_for_words() const {
    constexpr double temporaries = 4;
    const double vectors =
        tile_.vector_axis ? static_cast<double>(tile_.points(only(*tile_.vector_axis))) : 1;
    const double shorter = std::min(vectors, accumulators() / vectors);
    const double held = accumulators() == 1 ? 0 : shorter + (shorter > 1 ? 1 : 0);
    return accumulators() + held * (profile_.byte_dots + 1) + temporaries;
  }

  /// The accumulators, the operand that is held while the other streams past, and one for that
  /// other. An instruction that converts its operands takes more.
  double registers(const InstructionUse* use) const {
    if (profile_.byte_dots > 1) return registers_for_words();
    const bool converts = use != nullptr && use->row->cost.conversions > 0;
    const AxisSet step = stored_ | (tile_.vector_axis ? only(*tile_.vector_axis) : 0);
    // Windows share elements, but seldom whole operands.
    const bool slides = this->slides() && !converts;
    double held = 0;
    double most = 0;
    for (const Access& access : profile_.accesses) {
      if (access.role != Access::Role::operand) continue;
      const double count =
          slides ? distinct_loads(access) : static_cast<double>(tile_.points(access.axes & step));
      if (!slides && count >= accumulators()) continue;
      held += count;
      most = std::max(most, count);
    }
    const double operands = held - most + 1;
    const MatrixInstruction::Cost cost =
        use != nullptr ? use->row->cost : MatrixInstruction::Cost{};
    return accumulators() + cost.temporary_registers +
           (converts ? cost.operand_registers * std::max(operands, 2.0)
                     : operands + decoding_registers());
  }

  bool has_weights() const {
    return std::ranges::count(profile_.accesses, Access::Role::operand, &Access::role) > 1;
  }

  /// Of a reduction that is unrolled whole, where only what several points share stays in
  /// registers. A weighted window is emitted in the order of its elements, so it holds its sums and
  /// all of its weights. LLVM regroups any other by result, and so holds every element.
  double window_registers() const {
    if (!profile_.reduces() || !slides()) return 0;
    double shared = 0;
    double most = 0;
    for (const Access& access : profile_.accesses) {
      const double count = access.role == Access::Role::operand ? distinct_loads(access) : 0;
      if (count >= static_cast<double>(tile_.points())) continue;
      shared += count;
      most = std::max(most, count);
    }
    return has_weights() ? accumulators() + shared - (shared > most ? most : 0) + 1 : shared;
  }

  /// An element is spilled once. Sums and weights move again for each term that finds them spilled.
  double window_spill_loads(double spills) const {
    if (!has_weights()) return 8 * spills;
    return 3 * static_cast<double>(tile_.points()) * spills / (spills + target_.vector_registers());
  }

  const Profile& profile_;
  const RegisterTile& tile_;
  uint64_t packed_;
  const Target& target_;
  CpuPrices prices_;
  AxisSet stored_;
};

}  // namespace

int64_t RegisterTile::points(AxisSet axes) const {
  int64_t count = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (has(axes, axis)) count *= vector_axis == axis ? ceil_div(sizes[axis], lanes) : sizes[axis];
  }
  return count;
}

uint64_t packed_accesses(const Profile& profile, const NestPlan& plan) {
  uint64_t packed = 0;
  for (size_t i = 0; i < std::min<size_t>(profile.accesses.size(), 64); ++i) {
    const Access& access = profile.accesses[i];
    if (access.role == Access::Role::operand &&
        std::ranges::count(plan.packs, access.tensor, &NestPlan::Packing::tensor) > 0)
      packed |= only(i);
  }
  return packed;
}

CoreCost core_cost(const Profile& profile, const RegisterTile& tile,
                   const std::vector<int64_t>& extents, uint64_t packed, const Target& target) {
  bool has_reduction_loop = false;
  for (size_t axis = profile.stored_axes; axis < extents.size(); ++axis) {
    has_reduction_loop = has_reduction_loop || extents[axis] > tile.sizes[axis];
  }
  CoreCost cost;
  RegisterTile variant = tile;
  const TileCost pricing(profile, variant, packed, target);
  // Visits each combination of whole tiles and tails.
  const auto visit = [&](const auto& self, size_t axis, double count, double finishes) -> void {
    if (axis == extents.size()) {
      pricing.add_to(cost, count, finishes, has_reduction_loop);
      return;
    }
    const int64_t whole = extents[axis] / tile.sizes[axis];
    const int64_t rest = extents[axis] % tile.sizes[axis];
    const int64_t tail =
        has(profile.symbolic, axis)
            ? (tile.vector_axis == axis ? tile.lanes : std::min(rest, tail_rows(tile.sizes[axis])))
            : rest;
    const auto go_on = [&](int64_t size, int64_t times, bool ends_reduction) {
      variant.sizes[axis] = size;
      const auto repeats = static_cast<double>(times);
      self(self, axis + 1, count * repeats,
           profile.is_reduced(axis) ? (ends_reduction ? finishes : 0) : finishes * repeats);
    };
    if (whole > 0) go_on(tile.sizes[axis], whole, true);
    if (rest > 0) go_on(tail, ceil_div(rest, tail), whole == 0);
  };
  visit(visit, 0, 1, 1);
  return cost;
}

double conflict_loss(const Profile& profile, const Access& access, const std::vector<int64_t>& tile,
                     int tiles, const CpuPrices& prices) {
  constexpr double loss_for_each_line = 0.06;
  if (access.role != Access::Role::operand || access.is_scratch) return 0;  // Scratch is padded.
  double lines_per_set = 1;
  for (size_t axis = 0; axis < profile.stored_axes; ++axis) {
    const int64_t stride = access.strides[axis].value_or(0) * access.element_bytes;
    if (stride == 0) continue;
    const int64_t sets = prices.l1_way_bytes / std::gcd(stride, prices.l1_way_bytes);
    lines_per_set *= static_cast<double>(ceil_div(tile[axis], sets));
  }
  return loss_for_each_line * std::max(0.0, tiles * lines_per_set - prices.l1_spare_ways);
}

int lanes_for(const Profile& profile, size_t axis, const Target& target) {
  const int64_t full = std::max<int64_t>(target.vector_bytes() / profile.widest_bytes, 2);
  if (has(profile.symbolic, axis)) return static_cast<int>(full);
  return static_cast<int>(std::min<uint64_t>(
      full, std::bit_ceil<uint64_t>(std::max<int64_t>(profile.extents[axis], 2))));
}

}  // namespace hone
