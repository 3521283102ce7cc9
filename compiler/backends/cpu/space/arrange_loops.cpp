#include "compiler/backends/cpu/space/arrange_loops.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/kernel/polynomial.h"

namespace hone::cpu {
namespace {

/// The stored axes: first those that every operand depends on, which nothing is reused across; then
/// the rows and the columns, in either order. Columns are the axes that act as the vector axis
/// does.
std::vector<size_t> stored_order(const Profile& profile, const RegisterTile& tile,
                                 bool columns_first) {
  std::vector<size_t> order = long_axes(profile, 0, profile.stored_axes);
  if (order.empty()) return order;
  const auto users = [&](size_t axis) {
    std::vector<bool> used;
    for (const Access& access : profile.accesses) {
      if (access.role == Access::Role::operand) used.push_back(has(access.axes, axis));
    }
    return used;
  };
  const size_t column =
      tile.vector_axis && !profile.is_reduced(*tile.vector_axis) ? *tile.vector_axis : order.back();
  const auto rank = [&](size_t axis) {
    const bool is_batch = std::ranges::count(users(axis), false) == 0;
    if (axis != column && is_batch) return 0;
    return (users(axis) == users(column)) == columns_first ? 1 : 2;
  };
  std::ranges::stable_sort(order, {}, rank);
  return order;
}

/// A symbolic axis that one tile covers as planned may be longer in a call. Its loop goes
/// innermost, so that the further tiles find a constant's block in the cache.
std::vector<size_t> tile_order(const Profile& profile, const RegisterTile& tile,
                               bool columns_first) {
  std::vector<size_t> order = stored_order(profile, tile, columns_first);
  std::ranges::stable_partition(order, [&](size_t axis) {
    const auto is_reused = [&](const Access& access) {
      return access.is_constant && access.role == Access::Role::operand && !has(access.axes, axis);
    };
    return !(profile.reduces() && has(profile.symbolic, axis) &&
             profile.extents[axis] <= tile.sizes[axis] &&
             std::ranges::any_of(profile.accesses, is_reused));
  });
  return order;
}

/// How many of the outermost `limit` loops run along `axes` before one that does not.
size_t leading_loops_on(const std::vector<size_t>& loops, size_t limit, AxisSet axes) {
  size_t count = 0;
  while (count < limit && has(axes, loops[count])) ++count;
  return count;
}

/// Lays out the nests from the last to the first, so that each knows where its readers are.
class Arranger {
 public:
  Arranger(const Analysis& analysis, const AxisLinks& links,
           const std::vector<NestDecisions>& decisions, bool is_tiled, const Target& target)
      : structure_(analysis.structure),
        profiles_(analysis.profiles),
        links_(links),
        decisions_(decisions),
        is_tiled_(is_tiled),
        target_(target),
        host_(decisions_.size() - 1),
        laid_out_(decisions_.size()) {}

  std::vector<StageSchedule> run() {
    for (size_t nest = decisions_.size(); nest-- > 0;) lay_out(nest);
    std::vector<StageSchedule> stages;
    stages.reserve(decisions_.size());
    for (size_t nest = 0; nest < decisions_.size(); ++nest) {
      const LaidOut& made = laid_out_[nest].value();
      const std::string& name = structure_.nests[nest].stage.name;
      StageSchedule& entry =
          stages.emplace_back(made.loops.schedule(name, target_.threads > 1 ? made.parallel : 0));
      entry.location = location_in(host_, made.depth);
      if (made.depth > 0 || structure_.nests[nest].stage.kind == Stage::Kind::reduce)
        entry.fetches = decisions_[nest].fetches;
      entry.packs = made.packs;
      entry.instruction =
          instruction_name(profiles_[nest], decisions_[nest].tile, made.packs, target_);
    }
    return stages;
  }

 private:
  struct LaidOut {
    LoopList loops;
    size_t depth = 0;     ///< In the last nest.
    size_t parallel = 0;  ///< The loops over pieces that no location lies between.
    size_t outer = 0;     ///< The loops that a location may be inside.
    std::vector<Pack> packs;
  };

  Location location_in(size_t nest, size_t depth) const {
    return depth == 0 ? Location{}
                      : Location{structure_.nests[nest].stage.name, static_cast<int64_t>(depth)};
  }

  /// Chooses a depth in `nest`'s loops, of at most `limit`, for something that moves with `axes`.
  size_t claim_depth(size_t nest, size_t limit, AxisSet axes, NestDecisions::Depth wanted) {
    LaidOut& made = laid_out_[nest].value();
    limit = std::min(limit, made.outer);
    const size_t depth = wanted == NestDecisions::Depth::innermost
                             ? limit
                             : leading_loops_on(made.loops.axes(), limit, axes);
    if (depth > 0) made.parallel = std::min(made.parallel, depth);
    return depth;
  }

  AxisSet followed_by(size_t nest, AxisSet axes) const {
    AxisSet followed = 0;
    const std::vector<AxisLink>& links = links_[nest];
    for (size_t axis = 0; axis < links.size(); ++axis) {
      if (has(axes, axis)) followed |= links[axis].follows;
    }
    return followed;
  }

  size_t depth_of(size_t nest) {
    if (!is_tiled_ || nest == host_ || !can_run_in_pieces(structure_, structure_.nests[nest]))
      return 0;
    size_t limit = laid_out_[host_].value().outer;
    for (size_t reader = nest + 1; reader < host_; ++reader) {
      const bool reads = std::ranges::count(profiles_[reader].accesses,
                                            structure_.nests[nest].tensor, &Access::tensor) > 0;
      if (reads || structure_.nests[reader].stage.kind == Stage::Kind::scatter)
        limit = std::min(limit, laid_out_[reader].value().depth);
    }
    return claim_depth(host_, limit, followed_by(nest, ~AxisSet{0}), decisions_[nest].depth);
  }

  /// Pieces must start where the nests inside them start a packed block or a run of cases.
  int64_t alignment_of(size_t host_axis) const {
    int64_t multiple = 1;
    for (size_t nest = 0; is_tiled_ && nest < host_; ++nest) {
      const std::vector<AxisLink>& links = links_[nest];
      for (size_t axis = 0; axis < links.size(); ++axis) {
        if (!links[axis].is_same || links[axis].follows != only(host_axis)) continue;
        const bool is_packed = std::ranges::any_of(
            decisions_[nest].packs, [&](const auto& pack) { return has(pack.access->axes, axis); });
        multiple = std::lcm(multiple, is_packed ? decisions_[nest].tile.sizes[axis]
                                                : profiles_[nest].case_counts[axis]);
      }
    }
    return multiple;
  }

  /// Of a nest, and of those that may run inside it.
  double points_within(size_t nest) const {
    double points = 0;
    for (size_t other = is_tiled_ && nest == host_ ? 0 : nest; other <= nest; ++other)
      points += profiles_[other].points();
    return points;
  }

  /// How many register tiles of one piece read each element of `access`. A variant also serves
  /// calls that are a third of the planned size, and prefetching early costs less than prefetching
  /// late.
  int64_t reuses_of(size_t nest, const Access& access) const {
    const Profile& profile = profiles_[nest];
    const NestDecisions& decided = decisions_[nest];
    int64_t reuses = 1;
    for (size_t axis = 0; axis < profile.stored_axes; ++axis) {
      const int64_t piece =
          decided.pieces.empty() ? piece_in_host(nest, axis) : decided.pieces[axis];
      if (!has(access.axes, axis)) reuses *= ceil_div(piece, decided.tile.sizes[axis]);
    }
    return std::min(reuses, std::max<int64_t>(2, reuses / 3));
  }

  int64_t piece_in_host(size_t nest, size_t axis) const {
    const std::vector<AxisLink>& links = links_[nest];
    const std::vector<int64_t>& pieces = decisions_[host_].pieces;
    const auto followed = static_cast<size_t>(std::countr_zero(links[axis].follows));
    const bool is_cut =
        laid_out_[nest].value().depth > 0 && links[axis].is_same && followed < pieces.size();
    return is_cut ? pieces[followed] : profiles_[nest].extents[axis];
  }

  void lay_out(size_t nest) {
    const Profile& profile = profiles_[nest];
    const NestDecisions& decided = decisions_[nest];
    const size_t depth = depth_of(nest);
    LaidOut& made = laid_out_[nest].emplace(LaidOut{LoopList(profile, decided.tile), depth});
    const std::vector<size_t> inner =
        tile_order(profile, decided.tile, decided.inner_columns_first);
    if (!decided.pieces.empty()) {
      for (const size_t axis : stored_order(profile, decided.tile, decided.outer_columns_first)) {
        const int64_t tile = decided.tile.sizes[axis];
        const bool is_whole = ceil_div(decided.pieces[axis], tile) * tile >= profile.extents[axis];
        if (!is_whole) made.loops.cut(axis, decided.pieces[axis], alignment_of(axis));
      }
    } else if (depth == 0) {
      made.loops.cut_for_threads(inner, target_.threads);
    }
    if (depth == 0 && target_.threads > 1) {
      for (const size_t axis : inner)
        made.loops.cut_for_growth(axis, points_within(nest), alignment_of(axis));
    }
    made.parallel = made.loops.axes().size();
    LoopList unblocked = made.loops;
    unblocked.finish(inner);
    if (decided.reduction_blocks > 1 && unblocked.axes().size() > made.parallel) {
      const size_t axis = decided.reduced_order.front();
      made.loops.cut(axis, ceil_div(profile.extents[axis], decided.reduction_blocks));
    }
    made.outer = made.loops.axes().size();
    made.loops.finish(inner);
    made.loops.finish(decided.reduced_order);
    locate_packs(nest);
  }

  void locate_packs(size_t nest) {
    LaidOut& made = laid_out_[nest].value();
    const size_t depth = made.depth;
    for (const NestDecisions::Packing& pack : decisions_[nest].packs) {
      Location location;
      if (!pack.access->is_constant) {
        location =
            depth == 0
                ? location_in(nest, claim_depth(nest, made.outer, pack.access->axes, pack.depth))
                : location_in(host_, claim_depth(host_, depth, followed_by(nest, pack.access->axes),
                                                 pack.depth));
      }
      Pack& added = made.packs.emplace_back(Pack{pack.access->tensor, location, pack.prefetch});
      // Schedules for other sizes must be able to read the same copy.
      added.in_panels = pack.access->is_constant && profiles_[nest].symbolic != 0;
      if (added.in_panels && added.prefetch) added.reuses = reuses_of(nest, *pack.access);
    }
  }

  const Structure& structure_;
  const std::vector<Profile>& profiles_;
  const AxisLinks& links_;
  const std::vector<NestDecisions>& decisions_;
  bool is_tiled_;
  const Target& target_;
  size_t host_;  ///< The last nest.
  std::vector<std::optional<LaidOut>> laid_out_;
};

}  // namespace

AxisLinks link_axes(const Analysis& analysis) {
  AxisLinks all(analysis.profiles.size());
  for (size_t reader = all.size(); reader-- > 0;) {
    const Profile& profile = analysis.profiles[reader];
    std::vector<AxisLink>& links = all[reader];
    links.resize(profile.extents.size());
    for (size_t axis = 0; reader + 1 == all.size() && axis < links.size(); ++axis)
      links[axis] = {only(axis), true};
    for (const Access& access : profile.accesses) {
      const std::optional<size_t> producer = analysis.structure.find_producer(access.tensor);
      if (!producer || *producer == reader) continue;
      std::vector<AxisLink>& theirs = all[*producer];
      const bool is_first = theirs.empty();
      theirs.resize(access.dimensions.size());
      for (size_t d = 0; d < theirs.size(); ++d) {
        const Access::Dimension& dimension = access.dimensions[d];
        AxisLink link;
        for (const Access::Term& term : dimension.terms) {
          link = {link.follows | links[term.axis].follows,
                  dimension.terms.size() == 1 && term.scale == 1 && links[term.axis].is_same};
        }
        if (!dimension.is_regular) link = {};
        theirs[d] = is_first ? link
                             : AxisLink{link.follows & theirs[d].follows,
                                        link.is_same && theirs[d].is_same};
      }
    }
  }
  return all;
}

bool can_run_in_pieces(const Structure& structure, const Nest& nest) {
  const bool runs_whole =
      nest.stage.kind == Stage::Kind::scan || nest.stage.kind == Stage::Kind::scatter;
  return !runs_whole && !structure.kernel.is_output(nest.tensor);
}

std::vector<StageSchedule> arrange_loops(const Analysis& analysis, const AxisLinks& links,
                                         const std::vector<NestDecisions>& decisions, bool is_tiled,
                                         const Target& target) {
  return Arranger(analysis, links, decisions, is_tiled, target).run();
}

}  // namespace hone::cpu
