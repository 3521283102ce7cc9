#include "compiler/backends/cpu/space/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compiler/backends/cpu/space/core_cost.h"
#include "compiler/backends/cpu/space/features.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

/// A working set does not stop fitting all at once, so each cache is tried at several sizes.
constexpr std::array<double, 3> usable_shares{0.5, 0.8, 1.2};

using Extents = std::vector<int64_t>;

/// Two things that go on at once, though not perfectly.
double overlapped(double a, double b) { return std::max(a, b) + 0.25 * std::min(a, b); }

/// The elements that an access covers along one dimension of its tensor.
int64_t span_of(const Access::Dimension& dimension, const Extents& extents) {
  if (!dimension.is_regular) return dimension.extent;
  int64_t span = 1 + dimension.highest_offset - dimension.lowest_offset;
  for (const Access::Term& term : dimension.terms) {
    span +=
        static_cast<int64_t>(std::fabs(term.scale) * static_cast<double>(extents[term.axis] - 1));
  }
  return std::min(span, dimension.extent);
}

Runs runs_of(const Access& access, const Extents& extents) {
  int64_t run = access.element_bytes;
  int64_t pitch = access.element_bytes;  // From the start of one run to the start of the next.
  double count = 1;
  for (size_t d = access.dimensions.size(); d-- > 0;) {
    const int64_t span = span_of(access.dimensions[d], extents);
    if (run == pitch) {
      run *= span;
      pitch *= access.dimensions[d].extent;
    } else {
      count *= static_cast<double>(span);
    }
  }
  // A run that starts within a line may end in one more. In scratch, the runs lie end to end.
  const int64_t alignment =
      access.is_scratch ? Target::line_bytes : std::gcd(pitch, Target::line_bytes);
  return {count, static_cast<double>(ceil_div(run, alignment) * alignment + Target::line_bytes -
                                     alignment)};
}

/// Bytes of the cache lines that an access touches.
double footprint(const Access& access, const Extents& extents, bool is_packed) {
  auto points = static_cast<double>(access.copies);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (has(access.axes, axis)) points *= static_cast<double>(extents[axis]);
  }
  if (is_packed) return points * static_cast<double>(access.element_bytes);
  const Runs runs = runs_of(access, extents);
  return std::min(runs.count * runs.bytes, points * Target::line_bytes);
}

/// The inside of one loop, or of the whole kernel.
struct Scope {
  NestLocation location;
  double runs = 1;
  std::vector<Extents> regions;  ///< For each nest; empty for one that does not run here.
  double working_set = 0;
};

class Estimator {
 public:
  Estimator(const Analysis& analysis, const Plan& plan, const Target& target, bool cold_constants)
      : analysis_(analysis),
        plan_(plan),
        target_(target),
        prices_(prices_of(target)),
        cold_constants_(cold_constants),
        costs_(plan.size()) {}

  Estimate run() {
    Scope kernel;
    for (const Profile& profile : analysis_.profiles) kernel.regions.push_back(profile.extents);
    enter(std::move(kernel));
    double cycles = 0;
    for (size_t nest = 0; nest < plan_.size(); ++nest) {
      if (!plan_[nest].location.host) cycles += on_threads(nest, visit(nest));
    }
    return {cycles / prices_.cycles_per_second,
            features_of(analysis_.profiles, plan_, costs_, cycles, target_, cold_constants_)};
  }

 private:
  const NestPlan::Packing* packing_of(size_t nest, const Access& access) const {
    const auto found =
        std::ranges::find(plan_[nest].packs, access.tensor, &NestPlan::Packing::tensor);
    return access.role == Access::Role::operand && found != plan_[nest].packs.end() ? &*found
                                                                                    : nullptr;
  }

  void enter(Scope scope) {
    for (size_t nest = 0; nest < plan_.size(); ++nest) {
      if (scope.regions[nest].empty()) continue;
      for (const Access& access : analysis_.profiles[nest].accesses) {
        const auto producer = access.role == Access::Role::result
                                  ? std::nullopt
                                  : analysis_.structure.find_producer(access.tensor);
        if (producer && !scope.regions[*producer].empty()) continue;
        scope.working_set +=
            footprint(access, scope.regions[nest], packing_of(nest, access) != nullptr);
      }
    }
    scopes_.push_back(std::move(scope));
  }

  /// What runs inside `location`, given what is left of its host.
  std::vector<Extents> regions_within(const NestLocation& location, size_t host,
                                      const Extents& extents) const {
    std::vector<Extents> regions(plan_.size());
    regions[host] = extents;
    for (size_t reader = host + 1; reader-- > 0;) {
      if (regions[reader].empty()) continue;
      for (const Access& access : analysis_.profiles[reader].accesses) {
        const auto producer = analysis_.structure.find_producer(access.tensor);
        if (!producer || *producer == reader || !runs_within(plan_, *producer, location)) continue;
        Extents& region = regions[*producer];
        if (region.empty()) {
          region = analysis_.profiles[*producer].extents;
          std::fill_n(region.begin(), access.dimensions.size(), 1);
        }
        for (size_t d = 0; d < access.dimensions.size(); ++d) {
          region[d] = std::max(region[d], span_of(access.dimensions[d], regions[reader]));
        }
      }
    }
    return regions;
  }

  /// The cycles of a nest and of all that is placed in it, on one thread.
  double visit(size_t nest) {
    const NestPlan& plan = plan_[nest];
    const size_t outside = scopes_.size();
    const Extents whole = scopes_.back().regions[nest];
    Extents extents = whole;
    double runs = scopes_.back().runs;
    double cycles = 0;
    NestCost& cost = costs_[nest];
    cost.calls = runs;
    for (size_t depth = 0; depth <= plan.loops.size(); ++depth) {
      if (depth > 0) {
        const NestPlan::Level& loop = plan.loops[depth - 1];
        const double trips =
            std::max(1.0, static_cast<double>(extents[loop.axis]) / static_cast<double>(loop.step));
        cost.overhead += runs * (depth > plan.register_depth + 1 ? 3 : 2);
        if (depth <= plan.register_depth && analysis_.profiles[nest].is_reduced(loop.axis))
          cost.reduction_blocks *= std::ceil(trips);
        extents[loop.axis] = std::min(extents[loop.axis], loop.step);
        runs *= trips;
      }
      const NestLocation location{nest, depth};
      enter({location, runs, regions_within(location, nest, extents)});
      for (size_t other = 0; other < nest; ++other) {
        if (plan_[other].location == location && !scopes_.back().regions[other].empty())
          cycles += visit(other);
      }
    }
    const size_t tile = scope_of({nest, plan.register_depth});
    const size_t sweep = std::max(tile, outside + 1) - 1;
    cost.sweep_tiles = scopes_[tile].runs / scopes_[sweep].runs;
    cost.tile = reach_of(nest, tile);
    cost.sweep = reach_of(nest, sweep);
    cost.piece = reach_of(nest, plan.location.host ? outside : std::min(outside + 1, tile));
    price(nest, whole);
    scopes_.resize(outside);
    return cycles + cost.cycles;
  }

  size_t scope_of(const NestLocation& location) const {
    return std::ranges::find(scopes_, location, &Scope::location) - scopes_.begin();
  }

  Reach reach_of(size_t nest, size_t scope) const {
    const std::vector<Access>& accesses = analysis_.profiles[nest].accesses;
    const Access& operand = *std::ranges::find(accesses, false, &Access::is_constant);
    const Extents& region = scopes_[scope].regions[nest];
    return {scopes_[scope].working_set, runs_of(operand, region), runs_of(accesses.back(), region)};
  }

  /// Adds what an access brings into each cache, as seen from scopes `first` to `last`. Data is
  /// reused across a loop when one iteration's working set fits, and scratch is born in the cache
  /// when the working set of its scope, `first`, fits.
  void add_traffic(size_t nest, const Access& access, bool is_packed, size_t first, size_t last) {
    const std::array<int64_t, 3> caches{target_.l1_bytes, target_.l2_bytes,
                                        std::max(target_.l3_bytes, target_.l2_bytes)};
    // A packed copy of a cache is scratch.
    const bool is_cache = !is_packed && analysis_.caches.contains(access.tensor);
    const bool is_cold = cold_constants_ && (access.is_constant || is_cache);
    for (size_t level = 0; level < caches.size(); ++level) {
      double bytes = 0;
      for (const double share : usable_shares) {
        size_t fits = first;
        while (fits <= last &&
               scopes_[fits].working_set > share * static_cast<double>(caches[level]))
          ++fits;
        if (fits == first && !is_cold) continue;
        const Scope& scope = scopes_[fits == first ? first : fits - 1];
        bytes +=
            scope.runs * footprint(access, scope.regions[nest], is_packed) / usable_shares.size();
      }
      costs_[nest].traffic[level] +=
          bytes *
          (level == 2 && reads_several_panels(nest, access) ? 1 + prices_.several_streams_loss : 1);
      if (level == 1 && !is_packed && access.role == Access::Role::operand)
        costs_[nest].stalls += bytes / Target::line_bytes * prices_.miss_cycles *
                               share_unforeseen(nest, access, first, last);
      if (access.is_constant || is_cache)
        costs_[nest].stalls +=
            bytes * prices_.wait_cycles_per_byte[level] * share_waited_for(nest, access);
    }
  }

  /// The space packs a constant in panels wherever a size is symbolic. One panel is a true
  /// alternative only if each step takes several vectors of it, since one sum of single vectors
  /// waits for itself.
  bool reads_several_panels(size_t nest, const Access& access) const {
    const NestPlan& plan = plan_[nest];
    return access.is_constant && access.copies > 1 && analysis_.profiles[nest].symbolic != 0 &&
           plan.vector_axis && has(access.axes, *plan.vector_axis) &&
           plan.tile[*plan.vector_axis] > plan.lanes;
  }

  /// The share of an access's lines that the hardware does not prefetch. It follows only so many
  /// streams, so an access that hops between more starts each of its runs anew.
  double share_unforeseen(size_t nest, const Access& access, size_t first, size_t last) const {
    constexpr double bytes_to_start = 2 * Target::line_bytes;
    const double out_of_order = share_out_of_order(nest, access);
    for (size_t scope = last + 1; scope-- > first;) {
      const Runs runs = runs_of(access, scopes_[scope].regions[nest]);
      if (runs.count > prices_.prefetched_streams)
        return std::max(std::min(1.0, bytes_to_start / runs.bytes), out_of_order);
    }
    return out_of_order;
  }

  /// A tile reads a factor's rows in turns. If they share a page, and no other tile brings them in,
  /// the hardware loses track of them. Measured, the loss is full from about seven rows.
  double share_out_of_order(size_t nest, const Access& access) const {
    constexpr double worst_rows = 7;
    constexpr int64_t page_bytes = 4096;
    const Profile& profile = analysis_.profiles[nest];
    if (!profile.product || access.is_constant || access.is_scratch || profile.reuses(access))
      return 0;
    double rows = 1;
    for (size_t axis = 0; axis < profile.stored_axes; ++axis) {
      const int64_t stride = access.strides[axis].value_or(0) * access.element_bytes;
      if (stride > Target::line_bytes && stride < page_bytes)
        rows *= static_cast<double>(std::min(plan_[nest].tile[axis], profile.extents[axis]));
    }
    return std::min(1.0, (rows - 1) / (worst_rows - 1));
  }

  /// Whether the access is to a cache, and `fetch` runs far ahead of it.
  bool is_streamed(size_t nest, const Access& access) const {
    const NestPlan& plan = plan_[nest];
    return analysis_.caches.contains(access.tensor) && plan.vector_axis &&
           access.strides[*plan.vector_axis] == 1 &&
           std::ranges::count(plan.fetches, access.tensor) > 0;
  }

  /// Without prefetching, the core waits in its first pass over each block of a constant or a
  /// cache. What is prefetched is the next block in memory, which is often not the next one
  /// needed when a host's loops cut the constant.
  double share_waited_for(size_t nest, const Access& access) const {
    if (is_streamed(nest, access)) return 0.2;
    const NestPlan::Packing* packing = packing_of(nest, access);
    if (packing == nullptr || !packing->prefetch) return 0.8;
    const Extents& region = scopes_[scope_of(plan_[nest].location)].regions[nest];
    for (size_t axis = 0; axis < region.size(); ++axis) {
      if (has(access.axes, axis) && region[axis] < analysis_.profiles[nest].extents[axis])
        return 0.7;
    }
    return 0.2;
  }

  /// What fetching an access saves, as a share of the core's time. It is measured on 1x1
  /// convolutions, whose short reductions otherwise wait for each tile's lines, and on softmaxes.
  double fetch_gain(size_t nest, const Access& access) const {
    if (std::ranges::count(plan_[nest].fetches, access.tensor) == 0) return 0;
    if (is_streamed(nest, access)) return -0.05;  // Its gain is in `share_waited_for`.
    const Profile& profile = analysis_.profiles[nest];
    if (!profile.reduces()) {
      // The cache must hold this piece's operand, map and result beside the next piece's operand.
      const Extents& piece = scopes_[scope_of(plan_[nest].location)].regions[nest];
      const bool fits =
          4 * footprint(access, piece, false) <= static_cast<double>(target_.l2_bytes);
      return fits ? 0.3 / static_cast<double>(plan_[nest].fetches.size()) : -0.005;
    }
    if (access.role != Access::Role::operand) return std::min(0.1, 8 / profile.reduced_points());
    const double bytes = footprint(access, profile.extents, false);
    // The next tile's rows join the present one's in the cache.
    const double crowding = conflict_loss(profile, access, plan_[nest].tile, 2, prices_) -
                            conflict_loss(profile, access, plan_[nest].tile, 1, prices_);
    return (bytes > static_cast<double>(target_.l2_bytes) ? 0.01 : -0.005) - crowding;
  }

  void add_access(size_t nest, const Access& access) {
    const NestPlan::Packing* packing = packing_of(nest, access);
    const auto producer = analysis_.structure.find_producer(access.tensor);
    const size_t born = producer ? scope_of(plan_[*producer].location) : 0;
    const size_t last = access.role == Access::Role::operand
                            ? scopes_.size() - 1
                            : scope_of({nest, plan_[nest].register_depth});
    if (packing == nullptr || access.is_constant) {
      add_traffic(nest, access, packing != nullptr, born, last);
      return;
    }
    const size_t copied = scope_of(packing->location);
    add_traffic(nest, access, false, born, copied);
    add_traffic(nest, access, true, copied, last);
    const std::optional<size_t> vector_axis = plan_[nest].vector_axis;
    const double cycles_per_line = vector_axis && access.strides[*vector_axis] == 1
                                       ? prices_.copy_line_cycles
                                       : prices_.transpose_line_cycles;
    const Scope& scope = scopes_[copied];
    costs_[nest].packing += scope.runs * footprint(access, scope.regions[nest], true) /
                            Target::line_bytes * cycles_per_line;
  }

  /// Rows a large power of two apart evict each other, and long strides defeat the prefetchers.
  double stride_penalty(size_t nest, const Access& access) const {
    const NestPlan& plan = plan_[nest];
    if (access.role != Access::Role::operand || packing_of(nest, access) != nullptr ||
        plan.loops.size() == plan.register_depth || access.is_scratch) {
      return 0;
    }
    const int64_t stride =
        access.strides[plan.loops.back().axis].value_or(0) * access.element_bytes;
    if (stride <= 512) return 0;
    return stride % 1024 == 0 ? 0.4 : 0.05;
  }

  /// A map that stands alone has little else to do than wait, wherever a loop leaves one
  /// stretch of a large tensor for another.
  double hop_cycles(size_t nest, const Access& access) const {
    const NestPlan& plan = plan_[nest];
    const Profile& profile = analysis_.profiles[nest];
    const auto is_guest = [&](const NestPlan& other) { return other.location.host == nest; };
    if (profile.reduces() || plan.location.host || std::ranges::any_of(plan_, is_guest) ||
        footprint(access, profile.extents, false) <= static_cast<double>(target_.l1_bytes))
      return 0;
    double hops = 0;
    for (size_t depth = 0; depth < plan.loops.size(); ++depth) {
      const NestPlan::Level& loop = plan.loops[depth];
      const int64_t stride = std::abs(access.strides[loop.axis].value_or(0)) * access.element_bytes;
      const Scope& body = scopes_[scope_of({nest, depth + 1})];
      if (static_cast<double>(stride) * static_cast<double>(loop.step) >
          runs_of(access, body.regions[nest]).bytes)
        hops = body.runs;
    }
    return hops * prices_.miss_cycles;
  }

  void price(size_t nest, const Extents& extents) {
    const Profile& profile = analysis_.profiles[nest];
    const NestPlan& plan = plan_[nest];
    NestCost& cost = costs_[nest];
    double slowdown = 1;
    for (const Access& access : profile.accesses) {
      const NestPlan::Packing* packing = packing_of(nest, access);
      add_access(nest, access);
      cost.stalls += hop_cycles(nest, access);
      slowdown += stride_penalty(nest, access) +
                  (packing != nullptr && packing->prefetch ? 0.005 : 0) - fetch_gain(nest, access);
    }
    const RegisterTile tile{
        plan.tile, plan.vector_axis, plan.lanes,
        instruction_of(analysis_.structure.nests[nest], profile.product, plan, target_)};
    cost.core = core_cost(profile, tile, extents, packed_accesses(profile, plan), target_);
    slowdown += 0.05 * cost.core.code_instructions / prices_.cached_instructions;
    const double core = cost.calls * (cost.core.body * slowdown +
                                      cost.core.finish * (2 * cost.reduction_blocks - 1)) +
                        cost.overhead;
    double memory = 0;
    for (size_t level = 0; level < prices_.bytes_per_cycle.size(); ++level) {
      const double transfer = cost.traffic[level] / prices_.bytes_per_cycle[level];
      memory = overlapped(memory, transfer);
    }
    cost.cycles = overlapped(core, memory) + cost.stalls + cost.packing;
  }

  double on_threads(size_t nest, double cycles) {
    const NestPlan& plan = plan_[nest];
    double tasks = 1;
    double largest_share = 1;
    for (size_t i = 0; i < plan.parallel_loops; ++i) {
      const int64_t extent = analysis_.profiles[nest].extents[plan.loops[i].axis];
      tasks *= static_cast<double>(ceil_div(extent, plan.loops[i].step));
      largest_share *=
          std::min(1.0, static_cast<double>(plan.loops[i].step) / static_cast<double>(extent));
    }
    costs_[nest].tasks = tasks;
    if (tasks == 1 || target_.threads == 1) return cycles + tasks * prices_.task_cycles;
    const double threads = target_.threads;
    const double busiest =
        std::min(std::ceil(tasks / threads) * largest_share, 1 / threads + largest_share);
    // Cores differ in speed from moment to moment, and smaller tasks absorb that.
    return (cycles + tasks * prices_.task_cycles) * (busiest + 0.1 * largest_share) +
           prices_.launch_cycles;
  }

  const Analysis& analysis_;
  const Plan& plan_;
  const Target& target_;
  CpuPrices prices_;
  bool cold_constants_;
  std::vector<Scope> scopes_;  ///< From the whole kernel to the innermost loop being visited.
  std::vector<NestCost> costs_;
};

}  // namespace

Estimate estimate_plan(const Analysis& analysis, const Plan& plan, const Target& target,
                       bool cold_constants) {
  return Estimator(analysis, plan, target, cold_constants).run();
}

}  // namespace hone
