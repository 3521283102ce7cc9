#include "compiler/backends/cpu/space/sketch.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

bool can_place(const Structure& structure, const Nest& nest) {
  const bool runs_whole =
      nest.stage.kind == Stage::Kind::scan || nest.stage.kind == Stage::Kind::scatter;
  return !runs_whole && !structure.kernel.is_output(nest.tensor);
}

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

/// Whether it walks regularly over a large input or output of the kernel's own.
bool is_large_argument(const Access& access, int64_t least_bytes) {
  int64_t bytes = access.element_bytes;
  for (const Access::Dimension& dimension : access.dimensions) bytes *= dimension.extent;
  return bytes >= least_bytes && !access.is_constant && !access.is_scratch &&
         std::ranges::all_of(access.dimensions, &Access::Dimension::is_regular);
}

/// What is large enough to miss the nearest caches, if a reduction runs long enough to wait for it.
std::vector<std::string> fetchable(const Profile& profile, bool operands) {
  constexpr double shortest_reduction = 16;
  constexpr int64_t least_bytes = 64 << 10;
  std::vector<std::string> tensors;
  for (const Access& access : profile.accesses) {
    if (profile.reduced_points() >= shortest_reduction && is_large_argument(access, least_bytes) &&
        (access.role == Access::Role::operand) == operands &&
        std::ranges::count(tensors, access.tensor) == 0) {
      tensors.push_back(access.tensor);
    }
  }
  return tensors;
}

/// A map's operands, and with them the last nest's result, if they outgrow the L2 cache and the map
/// computes for long enough to hide their traffic. Without that, memory idles while a softmax takes
/// its `exp`.
std::vector<std::string> fetchable_by_map(const Analysis& analysis, size_t nest,
                                          const Target& target) {
  constexpr double least_instructions = 8;
  const Structure& structure = analysis.structure;
  const Profile& profile = analysis.profiles[nest];
  double instructions = 0;
  for (const Work& work : profile.body) instructions += work.instructions;
  if (instructions < least_instructions) return {};
  std::vector<std::string> tensors;
  const auto consider = [&](const Access& access) {
    if (is_large_argument(access, target.l2_bytes) &&
        can_fetch_for(structure, structure.nests[nest], structure.nests.back(), access.tensor) &&
        std::ranges::count(tensors, access.tensor) == 0) {
      tensors.push_back(access.tensor);
    }
  };
  std::ranges::for_each(profile.accesses, consider);
  if (!tensors.empty()) consider(analysis.profiles.back().accesses.back());
  return tensors;
}

}  // namespace

struct Sketch::Decisions {
  /// Where a producer or a packed copy goes.
  enum class Depth : uint8_t {
    shared,     ///< As deep as it can without being computed twice.
    innermost,  ///< Inside every piece, even if that repeats it.
  };
  struct Packing {
    const Access* access;
    Depth depth;
    bool prefetch;
  };

  RegisterTile tile;
  std::vector<size_t> reduced_order;
  int64_t reduction_blocks = 1;
  std::vector<int64_t> pieces;
  bool outer_columns_first = false;
  bool inner_columns_first = false;
  Depth depth = Depth::shared;
  std::vector<Packing> packs;
  std::vector<std::string> fetches;
};

/// The same code lists the choices and reads a point's options, so the two cannot disagree.
class Sketch::Chooser {
 public:
  explicit Chooser(const std::vector<size_t>* options) : options_(options) {}

  std::vector<Choice> listed;
  std::array<std::vector<size_t>, 2> guesses;
  std::string prefix;

  template <typename T, typename Describe>
  T pick(const std::string& name, const std::vector<T>& values, Describe describe,
         std::array<size_t, 2> guess = {}) {
    if (values.size() == 1) return values[0];
    if (options_ != nullptr) return values.at(options_->at(next_++));
    Choice& choice = listed.emplace_back(Choice{prefix + name});
    for (const T& value : values) choice.options.push_back(describe(value));
    for (size_t i = 0; i < guess.size(); ++i) guesses[i].push_back(guess[i]);
    return values[0];
  }

  int64_t pick_number(const std::string& name, const std::vector<int64_t>& values,
                      std::array<size_t, 2> guess = {}) {
    return pick(name, values, [](int64_t value) { return std::to_string(value); }, guess);
  }

  std::string_view pick_word(const std::string& name, const std::vector<std::string_view>& words) {
    return pick(name, words, [](std::string_view word) { return std::string(word); });
  }

 private:
  const std::vector<size_t>* options_;
  size_t next_ = 0;
};

Sketch::Decisions Sketch::decide(size_t nest, Chooser& chooser) const {
  constexpr double smallest_block = 64;
  const Profile& profile = analysis_->profiles[nest];
  const Menu& menu = menus_[nest];
  const auto describe_option = [&](const auto& option) { return describe(profile, option); };
  chooser.prefix = analysis_->structure.nests[nest].stage.name + ": ";

  Decisions made{
      chooser.pick("register tile", menu.tiles, describe_option, {menu.best_tile, menu.best_tile})};
  const ReductionShape shape = chooser.pick("reduction loops", menu.reductions, describe_option);
  made.tile = unroll_reduction(made.tile, shape);
  made.reduced_order = shape.order;
  std::ranges::stable_partition(made.reduced_order,
                                [&](size_t axis) { return made.tile.vector_axis != axis; });

  const bool is_cut = !is_tiled_ || nest + 1 == menus_.size();
  for (size_t axis = 0; is_cut && axis < profile.stored_axes; ++axis) {
    const std::vector<int64_t>& sizes = menu.pieces[axis];
    // Reuse is best along the last two axes, so those keep some length.
    const size_t from_last = long_axes(profile, axis + 1, profile.stored_axes).size();
    const size_t small = from_last == 0 ? 0 : from_last == 1 ? sizes.size() / 2 : sizes.size() - 1;
    made.pieces.push_back(
        chooser.pick_number("piece of " + profile.names[axis], sizes, {0, small}));
  }
  const bool has_reuse = std::ranges::any_of(profile.accesses, [&](const Access& access) {
    return access.role == Access::Role::operand && profile.reuses(access);
  });
  if (long_axes(profile, 0, profile.stored_axes).size() > 1) {
    if (is_cut)
      made.outer_columns_first =
          chooser.pick_word("order of pieces", {"rows", "columns"}) == "columns";
    made.inner_columns_first =
        chooser.pick_word("order of tiles", {"rows", "columns"}) == "columns";
  }
  std::vector<int64_t> blocks{1};
  for (const int64_t count : {2, 3, 4, 6, 8, 12, 16}) {
    if (has_reuse && profile.reduced_points() >= smallest_block * static_cast<double>(count))
      blocks.push_back(count);
  }
  made.reduction_blocks = chooser.pick_number("blocks of the reduction", blocks);
  const auto depth_named = [](std::string_view word) {
    return word == "innermost" ? Decisions::Depth::innermost : Decisions::Depth::shared;
  };
  if (!is_cut) made.depth = depth_named(chooser.pick_word("location", {"shared", "innermost"}));

  for (const Access& access : profile.accesses) {
    const auto same_tensor = [&](const Access& other) {
      return other.tensor == access.tensor && other.role == access.role;
    };
    if (!profile.reduces() || !access.is_packable() || access.axes >> profile.stored_axes == 0 ||
        std::ranges::count_if(profile.accesses, same_tensor) > 1) {
      continue;
    }
    if (access.is_constant) {
      const bool prefetch = profile.reduced_points() >= smallest_block &&
                            chooser.pick_word("prefetch " + access.tensor, {"no", "yes"}) == "yes";
      made.packs.push_back({&access, Decisions::Depth::shared, prefetch});
    } else if (profile.reuses(access) && !analysis_->structure.find_producer(access.tensor)) {
      const std::string_view where =
          chooser.pick_word("pack " + access.tensor, {"shared", "innermost", "no"});
      if (where != "no") made.packs.push_back({&access, depth_named(where), false});
    }
  }
  // One choice serves the operands, and one the result together with what its epilogue reads.
  for (const bool operands : {true, false}) {
    std::vector<std::string> tensors = fetchable(profile, operands);
    if (tensors.empty() ||
        chooser.pick_word(operands ? "fetch operands" : "fetch results", {"no", "yes"}) == "no")
      continue;
    for (const Decisions::Packing& pack : made.packs) std::erase(tensors, pack.access->tensor);
    std::ranges::copy(tensors, std::back_inserter(made.fetches));
  }
  if (is_cut) return made;
  const std::vector<std::string> tensors = fetchable_by_map(*analysis_, nest, target_);
  if (!tensors.empty() && chooser.pick_word("fetch", {"yes", "no"}) == "yes")
    made.fetches = tensors;
  return made;
}

/// Lays out the nests from the last to the first, so that each knows where its readers are.
class Sketch::Builder {
 public:
  Builder(const Sketch& sketch, std::vector<Decisions> decisions)
      : sketch_(sketch),
        structure_(sketch.analysis_->structure),
        decisions_(std::move(decisions)),
        host_(decisions_.size() - 1),
        laid_out_(decisions_.size()) {}

  Schedule build() {
    for (size_t nest = decisions_.size(); nest-- > 0;) lay_out(nest);
    Schedule schedule = sketch_.outline_;
    for (size_t nest = 0; nest < decisions_.size(); ++nest) {
      const LaidOut& made = laid_out_[nest].value();
      const std::string& name = structure_.nests[nest].stage.name;
      StageSchedule& entry = *std::ranges::find(schedule.stages, name, &StageSchedule::stage);
      entry = made.loops.schedule(name, sketch_.target_.threads > 1 ? made.parallel : 0);
      entry.location = location_in(host_, made.depth);
      if (made.depth > 0 || structure_.nests[nest].stage.kind == Stage::Kind::reduce)
        entry.fetches = decisions_[nest].fetches;
      entry.packs = made.packs;
      entry.instruction = instruction_name(sketch_.analysis_->profiles[nest], decisions_[nest].tile,
                                           made.packs, sketch_.target_);
    }
    return schedule;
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
  size_t claim_depth(size_t nest, size_t limit, AxisSet axes, Decisions::Depth wanted) {
    LaidOut& made = laid_out_[nest].value();
    limit = std::min(limit, made.outer);
    const size_t depth = wanted == Decisions::Depth::innermost
                             ? limit
                             : leading_loops_on(made.loops.axes(), limit, axes);
    if (depth > 0) made.parallel = std::min(made.parallel, depth);
    return depth;
  }

  AxisSet followed_by(size_t nest, AxisSet axes) const {
    AxisSet followed = 0;
    const std::vector<Link>& links = sketch_.menus_[nest].links;
    for (size_t axis = 0; axis < links.size(); ++axis) {
      if (has(axes, axis)) followed |= links[axis].follows;
    }
    return followed;
  }

  size_t depth_of(size_t nest) {
    if (!sketch_.is_tiled_ || nest == host_ || !can_place(structure_, structure_.nests[nest]))
      return 0;
    size_t limit = laid_out_[host_].value().outer;
    for (size_t reader = nest + 1; reader < host_; ++reader) {
      const bool reads = std::ranges::count(sketch_.analysis_->profiles[reader].accesses,
                                            structure_.nests[nest].tensor, &Access::tensor) > 0;
      if (reads || structure_.nests[reader].stage.kind == Stage::Kind::scatter)
        limit = std::min(limit, laid_out_[reader].value().depth);
    }
    return claim_depth(host_, limit, followed_by(nest, ~AxisSet{0}), decisions_[nest].depth);
  }

  /// Pieces must start where the nests inside them start a packed block or a run of cases.
  int64_t alignment_of(size_t host_axis) const {
    int64_t multiple = 1;
    for (size_t nest = 0; sketch_.is_tiled_ && nest < host_; ++nest) {
      const std::vector<Link>& links = sketch_.menus_[nest].links;
      for (size_t axis = 0; axis < links.size(); ++axis) {
        if (!links[axis].is_same || links[axis].follows != only(host_axis)) continue;
        const bool is_packed = std::ranges::any_of(
            decisions_[nest].packs, [&](const auto& pack) { return has(pack.access->axes, axis); });
        multiple = std::lcm(multiple, is_packed ? decisions_[nest].tile.sizes[axis]
                                                : sketch_.analysis_->profiles[nest].granules[axis]);
      }
    }
    return multiple;
  }

  /// Of a nest, and of those that may run inside it.
  double points_within(size_t nest) const {
    double points = 0;
    for (size_t other = sketch_.is_tiled_ && nest == host_ ? 0 : nest; other <= nest; ++other)
      points += sketch_.analysis_->profiles[other].points();
    return points;
  }

  /// How many register tiles of one piece read each element of `access`. A variant also serves
  /// calls that are a third of the planned size, and prefetching early costs less than prefetching
  /// late.
  int64_t reuses_of(size_t nest, const Access& access) const {
    const Profile& profile = sketch_.analysis_->profiles[nest];
    const Decisions& decided = decisions_[nest];
    int64_t reuses = 1;
    for (size_t axis = 0; axis < profile.stored_axes; ++axis) {
      const int64_t piece =
          decided.pieces.empty() ? piece_in_host(nest, axis) : decided.pieces[axis];
      if (!has(access.axes, axis)) reuses *= ceil_div(piece, decided.tile.sizes[axis]);
    }
    return std::min(reuses, std::max<int64_t>(2, reuses / 3));
  }

  int64_t piece_in_host(size_t nest, size_t axis) const {
    const std::vector<Link>& links = sketch_.menus_[nest].links;
    const std::vector<int64_t>& pieces = decisions_[host_].pieces;
    const auto followed = static_cast<size_t>(std::countr_zero(links[axis].follows));
    const bool is_cut =
        laid_out_[nest].value().depth > 0 && links[axis].is_same && followed < pieces.size();
    return is_cut ? pieces[followed] : sketch_.analysis_->profiles[nest].extents[axis];
  }

  void lay_out(size_t nest) {
    const Profile& profile = sketch_.analysis_->profiles[nest];
    const Decisions& decided = decisions_[nest];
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
      made.loops.cut_for_threads(inner, sketch_.target_.threads);
    }
    if (depth == 0 && sketch_.target_.threads > 1) {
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

    for (const Decisions::Packing& pack : decided.packs) {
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
      added.in_panels = pack.access->is_constant && profile.symbolic != 0;
      if (added.in_panels && added.prefetch) added.reuses = reuses_of(nest, *pack.access);
    }
  }

  const Sketch& sketch_;
  const Structure& structure_;
  std::vector<Decisions> decisions_;
  size_t host_;
  std::vector<std::optional<LaidOut>> laid_out_;
};

Sketch::Sketch(Schedule outline, std::shared_ptr<const Analysis> analysis, bool is_tiled,
               Target target)
    : outline_(std::move(outline)),
      analysis_(std::move(analysis)),
      is_tiled_(is_tiled),
      target_(std::move(target)) {
  for (const Profile& profile : analysis_->profiles) {
    Menu& menu = menus_.emplace_back();
    menu.tiles = tile_options(profile, target_, menu.best_tile);
    menu.reductions = reduction_options(profile, target_);
    for (size_t axis = 0; axis < profile.stored_axes; ++axis) {
      const auto size_on_axis = [&](const RegisterTile& tile) { return tile.sizes[axis]; };
      const int64_t smallest = size_on_axis(std::ranges::min(menu.tiles, {}, size_on_axis));
      menu.pieces.push_back(piece_options(
          profile.extents[axis], profile.scanned_axis == axis ? profile.extents[axis] : smallest));
    }
  }
  link_axes();
  Chooser lister(nullptr);
  for (size_t nest = 0; nest < menus_.size(); ++nest) decide(nest, lister);
  choices_ = std::move(lister.listed);
  guesses_ = std::move(lister.guesses);
}

void Sketch::link_axes() {
  for (size_t reader = menus_.size(); reader-- > 0;) {
    const Profile& profile = analysis_->profiles[reader];
    std::vector<Link>& links = menus_[reader].links;
    links.resize(profile.extents.size());
    for (size_t axis = 0; reader + 1 == menus_.size() && axis < links.size(); ++axis)
      links[axis] = {only(axis), true};
    for (const Access& access : profile.accesses) {
      const std::optional<size_t> producer = analysis_->structure.find_producer(access.tensor);
      if (!producer || *producer == reader) continue;
      std::vector<Link>& theirs = menus_[*producer].links;
      const bool is_first = theirs.empty();
      theirs.resize(access.dimensions.size());
      for (size_t d = 0; d < theirs.size(); ++d) {
        const Access::Dimension& dimension = access.dimensions[d];
        Link link;
        for (const Access::Term& term : dimension.terms) {
          link = {link.follows | links[term.axis].follows,
                  dimension.terms.size() == 1 && term.scale == 1 && links[term.axis].is_same};
        }
        if (!dimension.is_regular) link = {};
        theirs[d] = is_first
                        ? link
                        : Link{link.follows & theirs[d].follows, link.is_same && theirs[d].is_same};
      }
    }
  }
}

Schedule Sketch::schedule(const std::vector<size_t>& options) const {
  Chooser chooser(&options);
  std::vector<Decisions> decisions;
  for (size_t nest = 0; nest < menus_.size(); ++nest) decisions.push_back(decide(nest, chooser));
  return Builder(*this, std::move(decisions)).build();
}

bool can_tile(const Structure& structure) {
  return structure.nests.back().stage.kind != Stage::Kind::scatter &&
         std::ranges::any_of(structure.nests,
                             [&](const Nest& nest) { return can_place(structure, nest); });
}

}  // namespace hone
