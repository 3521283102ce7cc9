#include "compiler/backends/cpu/space/nest_choices.h"

#include <algorithm>
#include <iterator>

#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/backends/cpu/space/tile_register_options.h"

namespace hone::cpu {
namespace {

using Depth = NestDecisions::Depth;
using Packing = NestDecisions::Packing;

/// The fewest points of a reduction that are worth a block of their own, or a prefetch.
constexpr double smallest_block = 64;

/// Other tiles suit a window that is unrolled, and no step of a descent changes both. So the
/// descents start with one axis of a window unrolled, and with two.
Guesses guesses_for(const Profile& profile, const std::vector<ReductionShape>& shapes) {
  const ReductionShape& last = shapes.back();
  const bool is_window = shapes.size() > 1 && profile.reduced_points() < smallest_block &&
                         last.unrolled.back() == profile.extents[last.order.back()];
  return is_window ? Guesses{shapes.size() - 2, shapes.size() - 1} : Guesses{};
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

NestChoices::NestChoices(const Analysis& analysis, size_t nest, bool is_cut, const Target& target,
                         ChoiceList& list)
    : profile_(analysis.profiles[nest]), prefix_(analysis.structure.nests[nest].stage.name + ": ") {
  const auto text_of = [&](const auto& option) { return describe(profile_, option); };
  size_t best = 0;
  const std::vector<RegisterTile> tiles = tile_options(profile_, target, best);
  tile_ = list.add(prefix_ + "register tile", tiles, text_of, {best, best});
  const std::vector<ReductionShape> shapes = reduction_options(profile_, target);
  reduction_ =
      list.add(prefix_ + "reduction loops", shapes, text_of, guesses_for(profile_, shapes));
  if (is_cut) add_pieces(tiles, list);
  if (long_axes(profile_, 0, profile_.stored_axes).size() > 1) {
    if (is_cut) outer_columns_first_ = list.add_order(prefix_ + "order of pieces");
    inner_columns_first_ = list.add_order(prefix_ + "order of tiles");
  }
  add_reduction_blocks(list);
  if (!is_cut) {
    depth_ = list.add_named<Depth>(prefix_ + "location",
                                   {{"once", Depth::once}, {"innermost", Depth::innermost}});
  }
  add_packs(analysis.structure, list);
  add_reduction_fetches(list);
  const Tensors tensors = is_cut ? Tensors{} : fetchable_by_map(analysis, nest, target);
  if (!tensors.empty())
    fetches_.push_back(list.add_named<Tensors>(prefix_ + "fetch", {{"yes", tensors}, {"no", {}}}));
}

void NestChoices::add_pieces(const std::vector<RegisterTile>& tiles, ChoiceList& list) {
  for (size_t axis = 0; axis < profile_.stored_axes; ++axis) {
    const int64_t extent = profile_.extents[axis];
    const auto size_on_axis = [&](const RegisterTile& tile) { return tile.sizes[axis]; };
    const int64_t smallest = size_on_axis(std::ranges::min(tiles, {}, size_on_axis));
    const std::vector<int64_t> sizes =
        piece_options(extent, profile_.scanned_axis == axis ? extent : smallest);
    // Reuse is best along the last two axes, so those keep some length.
    const size_t from_last = long_axes(profile_, axis + 1, profile_.stored_axes).size();
    const size_t small = from_last == 0 ? 0 : from_last == 1 ? sizes.size() / 2 : sizes.size() - 1;
    pieces_.push_back(
        list.add_numbers(prefix_ + "piece of " + profile_.names[axis], sizes, {.small = small}));
  }
}

void NestChoices::add_reduction_blocks(ChoiceList& list) {
  const bool has_reuse = std::ranges::any_of(profile_.accesses, [&](const Access& access) {
    return access.role == Access::Role::operand && profile_.reuses(access);
  });
  std::vector<int64_t> blocks{1};
  for (const int64_t count : {2, 3, 4, 6, 8, 12, 16}) {
    if (has_reuse && profile_.reduced_points() >= smallest_block * static_cast<double>(count))
      blocks.push_back(count);
  }
  reduction_blocks_ = list.add_numbers(prefix_ + "blocks of the reduction", blocks);
}

void NestChoices::add_packs(const Structure& structure, ChoiceList& list) {
  using Pick = std::optional<Packing>;
  for (const Access& access : profile_.accesses) {
    const auto same_tensor = [&](const Access& other) {
      return other.tensor == access.tensor && other.role == access.role;
    };
    if (!profile_.reduces() || !access.is_packable() || access.axes >> profile_.stored_axes == 0 ||
        std::ranges::count_if(profile_.accesses, same_tensor) > 1) {
      continue;
    }
    const Packing once{&access, Depth::once, false};
    if (access.is_constant && profile_.reduced_points() * access.copies < smallest_block) {
      packs_.emplace_back(once);
    } else if (access.is_constant) {
      packs_.push_back(
          list.add_named<Pick>(prefix_ + "prefetch " + access.tensor,
                               {{"no", once}, {"yes", Packing{&access, Depth::once, true}}}));
    } else if (profile_.reuses(access) && !structure.find_producer(access.tensor)) {
      packs_.push_back(
          list.add_named<Pick>(prefix_ + "pack " + access.tensor,
                               {{"once", once},
                                {"innermost", Packing{&access, Depth::innermost, false}},
                                {"no", std::nullopt}}));
    }
  }
}

/// One choice serves the operands, and one the result together with what its epilogue reads.
void NestChoices::add_reduction_fetches(ChoiceList& list) {
  for (const bool operands : {true, false}) {
    const Tensors tensors = fetchable(profile_, operands);
    if (tensors.empty()) continue;
    fetches_.push_back(list.add_named<Tensors>(
        prefix_ + (operands ? "fetch operands" : "fetch results"), {{"no", {}}, {"yes", tensors}}));
  }
}

NestDecisions NestChoices::decide(const Selection& selection) const {
  const ReductionShape& reduction = reduction_(selection);
  NestDecisions made{.tile = unroll_reduction(tile_(selection), reduction),
                     .reduced_order = reduction.order,
                     .reduction_blocks = reduction_blocks_(selection),
                     .outer_columns_first = outer_columns_first_(selection),
                     .inner_columns_first = inner_columns_first_(selection),
                     .depth = depth_(selection)};
  std::ranges::stable_partition(made.reduced_order,
                                [&](size_t axis) { return made.tile.vector_axis != axis; });
  for (const Knob<int64_t>& piece : pieces_) made.pieces.push_back(piece(selection));
  for (const Knob<Tensors>& fetch : fetches_)
    std::ranges::copy(fetch(selection), std::back_inserter(made.fetches));
  for (const auto& knob : packs_) {
    if (const std::optional<Packing>& pack = knob(selection)) made.packs.push_back(*pack);
  }
  if (made.tile.instruction) {
    const Access* needed = &profile_.accesses[packed_factor(*made.tile.instruction)];
    std::erase_if(made.packs, [&](const Packing& pack) { return pack.access != needed; });
    if (made.packs.empty()) made.packs.push_back({needed, Depth::once, false});
  }
  for (const Packing& pack : made.packs) std::erase(made.fetches, pack.access->tensor);
  return made;
}

}  // namespace hone::cpu
