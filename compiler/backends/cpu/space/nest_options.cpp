#include "compiler/backends/cpu/space/nest_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/backends/cpu/instructions/match.h"
#include "compiler/backends/cpu/space/loop_list.h"
#include "compiler/backends/cpu/space/tile_register_options.h"
#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

/// A reduced axis this short is a window, which may be unrolled whole.
constexpr int64_t window_extent = 8;

/// A weight's panels run along the vector axis, so schedules for different sizes can share it
/// only if they agree on that. The result's last axis suits every size, if it is long.
std::optional<size_t> panel_axis(const Profile& profile, const Target& target) {
  constexpr int64_t least_vectors = 4;
  if (profile.symbolic == 0 || !profile.reduces() || profile.stored_axes == 0) return std::nullopt;
  const size_t last = profile.stored_axes - 1;
  const auto is_weight = [&](const Access& access) {
    return access.is_constant && access.is_packable() && has(access.axes, last) &&
           access.axes >> profile.stored_axes != 0;
  };
  const bool is_long = !has(profile.symbolic, last) && profile.case_counts[last] == 1 &&
                       profile.extents[last] >= least_vectors * lanes_for(profile, last, target);
  return is_long && std::ranges::any_of(profile.accesses, is_weight) ? std::optional(last)
                                                                     : std::nullopt;
}

class TileMaker {
 public:
  TileMaker(const Profile& profile, const Target& target) : profile_(profile), target_(target) {}

  std::vector<RegisterTile> make() {
    RegisterTile base{profile_.case_counts};
    for (size_t axis = 0; axis < base.sizes.size(); ++axis)
      base.sizes[axis] = clip(axis, base.sizes[axis]);
    tiles_.push_back(base);
    const std::optional<size_t> settled = panel_axis(profile_, target_);
    for (const size_t axis : long_axes(profile_, 0, profile_.extents.size())) {
      if ((settled && settled != axis) || !can_be_vector(axis)) continue;
      RegisterTile tile{base.sizes, axis, lanes_for(profile_, axis, target_)};
      for (int64_t vectors = 1; vectors <= 8; ++vectors) {
        tile.sizes[axis] = clip(axis, vectors * tile.lanes);
        if (tile.points(only(axis)) == vectors) add_rows(tile);
      }
      add_whole_row(tile);
    }
    return tiles_;
  }

 private:
  bool is_walked(size_t axis) const {
    return std::ranges::any_of(profile_.accesses, [&](const Access& access) {
      return !access.is_scratch && std::ranges::count(access.walks, axis, &Access::Walk::axis) > 0;
    });
  }

  /// Lanes would compute every case of a select, and reduce as far as the longest ragged row. Two
  /// cases that alternate along a row are the exception, since a shuffle serves both.
  bool can_be_vector(size_t axis) const {
    const int64_t cases = profile_.case_counts[axis];
    return profile_.scanned_axis != axis && (cases == 1 || (cases == 2 && is_walked(axis))) &&
           (!has(profile_.ragged, axis) || profile_.is_reduced(axis));
  }

  int64_t clip(size_t axis, int64_t size) const {
    return has(profile_.symbolic, axis) ? size : std::min(size, profile_.extents[axis]);
  }

  bool add(const RegisterTile& tile) {
    // A map has no accumulators to fit, but a larger tile only takes longer to compile.
    const int64_t most_map_points = std::max<int64_t>(tiles_.front().points(), 24);
    // Rows that are reduced along their lanes share nothing, and a few hide all of the latency.
    constexpr int64_t most_reduced_rows = 8;
    if (tile.vector_axis && profile_.is_reduced(*tile.vector_axis) &&
        tile.points(~only(*tile.vector_axis)) > most_reduced_rows)
      return false;
    if (tile.points() > (profile_.reduces() ? target_.vector_registers() - 2 : most_map_points))
      return false;
    tiles_.push_back(tile);
    return true;
  }

  /// In a tile that spans the axis, a clamp or a reflection is settled when compiling.
  void add_whole_row(RegisterTile tile) {
    constexpr double most_instructions = 256;
    const size_t axis = tile.vector_axis.value();
    if (profile_.reduces() || has(profile_.symbolic, axis) ||
        tile.sizes[axis] == profile_.extents[axis] || !is_walked(axis))
      return;
    tile.sizes[axis] = profile_.extents[axis];
    auto each = static_cast<double>(2 * profile_.accesses.size());
    for (const Work& work : profile_.body) each += work.instructions;
    if (each * static_cast<double>(tile.points()) <= most_instructions) tiles_.push_back(tile);
  }

  /// Rows pay when they share an operand, make a block to transpose, or hide a reduction's latency.
  bool rows_pay(size_t axis, size_t vector_axis) const {
    if (axis == vector_axis || profile_.scanned_axis == axis) return false;
    return profile_.is_reduced(vector_axis) ||
           std::ranges::any_of(profile_.accesses, [&](const Access& access) {
             const bool slides =
                 std::ranges::any_of(access.dimensions, [&](const Access::Dimension& dimension) {
                   return dimension.terms.size() > 1 &&
                          std::ranges::count(dimension.terms, axis, &Access::Term::axis) > 0;
                 });
             const bool is_reused = !has(access.axes, axis) &&
                                    access.role == Access::Role::operand && profile_.reduces();
             return is_reused || slides ||
                    (has(access.axes, vector_axis) && access.strides[axis] == 1);
           });
  }

  void add_rows(const RegisterTile& tile) {
    if (!add(tile)) return;
    std::vector<size_t> axes = long_axes(profile_, 0, profile_.stored_axes);
    std::erase_if(axes, [&](size_t axis) { return !rows_pay(axis, tile.vector_axis.value()); });
    for (size_t i = 0; i < axes.size(); ++i) {
      const size_t inner = axes[i];
      RegisterTile rows = tile;
      const int64_t cases = profile_.case_counts[inner];
      while (rows.sizes[inner] < clip(inner, rows.sizes[inner] + cases)) {
        rows.sizes[inner] = clip(inner, rows.sizes[inner] + cases);
        if (!add(rows)) break;
        if (i == 0 || !profile_.reduces() || profile_.extents[inner] % rows.sizes[inner] != 0)
          continue;
        const size_t outer = axes[i - 1];
        for (RegisterTile block = rows;
             block.sizes[outer] < std::min<int64_t>(profile_.extents[outer], 7);) {
          ++block.sizes[outer];
          if (!add(block)) break;
        }
      }
    }
  }

  const Profile& profile_;
  const Target& target_;
  std::vector<RegisterTile> tiles_;
};

/// A product's factors are the first two accesses.
std::optional<InstructionUse> instruction_for(const Profile& profile, const RegisterTile& tile,
                                              uint64_t packed, const Target& target) {
  if (tile.instruction || !profile.product) return tile.instruction;
  return best_instruction(
      *profile.product,
      {tile.sizes, tile.vector_axis, tile.lanes, {has(packed, 0), has(packed, 1)}}, target);
}

/// With the best unrolling, and with every operand packed that is worth packing.
double best_case_cycles(const Profile& profile, const RegisterTile& tile,
                        const std::vector<ReductionShape>& shapes, const Target& target) {
  uint64_t packed = 0;
  for (size_t i = 0; i < std::min<size_t>(profile.accesses.size(), 64); ++i) {
    const Access& access = profile.accesses[i];
    if (profile.reduces() && access.is_packable() && (access.is_constant || profile.reuses(access)))
      packed |= only(i);
  }
  double least = std::numeric_limits<double>::infinity();
  for (const ReductionShape& shape : {shapes.front(), shapes.back()}) {
    RegisterTile unrolled = unroll_reduction(tile, shape);
    unrolled.instruction = instruction_for(profile, unrolled, packed, target);
    const CoreCost cost = core_cost(profile, unrolled, profile.extents, packed, target);
    least = std::min(least, cost.total() * (1 + cost.code_instructions / 20000));
  }
  return least;
}

}  // namespace

std::vector<RegisterTile> tile_options(const Profile& profile, const Target& target, size_t& best) {
  const size_t most_tiles = profile.reduces() ? 32 : 10;
  const int most_alike = profile.reduces() ? 5 : 3;
  constexpr int few_tiles = 4;
  constexpr double worst_ratio = 2.5;
  const std::vector<ReductionShape> shapes = reduction_options(profile, target);
  std::multimap<double, RegisterTile> ranked;
  for (const RegisterTile& tile : TileMaker(profile, target).make()) {
    ranked.emplace(best_case_cycles(profile, tile, shapes, target), tile);
  }
  const auto kind_of = [](const RegisterTile& tile) {
    return std::pair(tile.vector_axis, tile.vector_axis ? tile.sizes[*tile.vector_axis] : 0);
  };
  std::vector<RegisterTile> kept;
  for (const auto& [cycles, tile] : ranked) {
    if (cycles > worst_ratio * ranked.begin()->first) break;
    // The core's time does not show what it gains to read a factor in the order of memory, as a
    // decoder's keys. So a product keeps a few tiles along each axis.
    const bool has_room =
        kept.size() < most_tiles ||
        (profile.product &&
         std::ranges::count(kept, tile.vector_axis, &RegisterTile::vector_axis) < few_tiles);
    if (has_room && std::ranges::count(kept, kind_of(tile), kind_of) < most_alike)
      kept.push_back(tile);
  }
  // A tile of one vector reads encoded weights as one stream. The core's time does not show that.
  const auto is_one_vector = [&](const RegisterTile& tile) {
    return tile.vector_axis && tile.vector_axis == kept[0].vector_axis &&
           tile.points(only(*tile.vector_axis)) == 1;
  };
  const auto narrow =
      std::ranges::find_if(ranked, [&](const auto& each) { return is_one_vector(each.second); });
  if (profile.symbolic != 0 && profile.byte_dots > 1 && narrow != ranked.end() &&
      std::ranges::none_of(kept, is_one_vector))
    kept.push_back(narrow->second);
  std::ranges::stable_sort(
      kept, {}, [&](const RegisterTile& tile) { return std::pair(kind_of(tile), tile.points()); });
  // These come on top of the others, so that tuning can still find vectors to be faster.
  for (const RegisterTile& tile : tile_register_options(profile, target)) {
    if (const auto axis = panel_axis(profile, target); axis && axis != tile.vector_axis) continue;
    ranked.emplace(best_case_cycles(profile, tile, shapes, target), kept.emplace_back(tile));
  }
  best = std::ranges::find(kept, ranked.begin()->second) - kept.begin();
  return kept;
}

std::vector<ReductionShape> reduction_options(const Profile& profile, const Target& target) {
  std::vector<size_t> order = long_axes(profile, profile.stored_axes, profile.extents.size());
  if (order.empty()) return {{}};
  const auto streamed = std::ranges::find(profile.accesses, false, &Access::is_constant);
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) {
    return std::abs(streamed->strides[axis].value_or(0));
  });
  const auto is_window = [&](size_t axis) {
    return profile.extents[axis] <= window_extent && !has(profile.symbolic, axis);
  };

  std::vector<ReductionShape> shapes;
  const auto add = [&](const std::vector<size_t>& axes, size_t whole_axes, int64_t innermost = 1) {
    ReductionShape shape{axes, std::vector<int64_t>(axes.size(), 1)};
    shape.unrolled.back() = innermost;
    for (size_t i = axes.size() - whole_axes; i < axes.size(); ++i)
      shape.unrolled[i] = profile.extents[axes[i]];
    if (std::ranges::find(shapes, shape) == shapes.end()) shapes.push_back(shape);
  };
  const int64_t depth = profile.product ? instruction_depth(*profile.product, target) : 1;
  if (depth > 1 && !is_window(order.back())) {
    for (const int64_t uses : {1, 2, 4}) add(order, 0, uses * depth);
    return shapes;
  }
  add(order, 0);
  for (const int64_t factor : {2, 4}) {
    if (!is_window(order.back())) add(order, 0, factor);
  }
  std::vector<size_t> windows_last = order;
  const size_t windows = std::ranges::stable_partition(windows_last, [&](size_t axis) {
                           return !is_window(axis);
                         }).size();
  if (windows > 0 && !is_window(order.back())) add(windows_last, 0);
  for (size_t whole = 1; whole <= std::min<size_t>(windows, 2); ++whole) add(windows_last, whole);
  return shapes;
}

RegisterTile unroll_reduction(RegisterTile tile, const ReductionShape& shape) {
  constexpr int64_t most_points = 512;
  if (tile.instruction) return tile;
  for (size_t i = shape.order.size(); i-- > 0;) {
    if (tile.vector_axis == shape.order[i]) continue;
    if (tile.points() * shape.unrolled[i] > most_points) break;
    tile.sizes[shape.order[i]] = shape.unrolled[i];
  }
  return tile;
}

std::string instruction_name(const Profile& profile, const RegisterTile& tile,
                             const std::vector<Pack>& packs, const Target& target) {
  uint64_t packed = 0;
  for (size_t factor = 0; profile.product && factor < 2; ++factor) {
    if (std::ranges::count(packs, profile.product->factors[factor].tensor, &Pack::tensor) > 0)
      packed |= only(factor);
  }
  const std::optional<InstructionUse> use = instruction_for(profile, tile, packed, target);
  return use && !is_implied(*use->row) ? std::string(use->row->name) : "";
}

std::vector<int64_t> piece_options(int64_t extent, int64_t smallest) {
  std::vector<int64_t> sizes{extent};
  const auto add = [&](int64_t size) {
    const auto is_near = [&](int64_t other) {
      return 6 * std::max(size, other) < 7 * std::min(size, other);
    };
    if (size >= smallest && size < extent && std::ranges::none_of(sizes, is_near))
      sizes.push_back(size);
  };
  for (const int64_t pieces : {2, 4, 8, 3, 6}) add(ceil_div(extent, pieces));
  for (int64_t size = 1; 8 * size < extent; size *= 2) {
    add(size);
    add(size * 3 / 2);
  }
  add(smallest);
  std::ranges::sort(sizes, std::greater());
  return sizes;
}

std::string describe(const Profile& profile, const RegisterTile& tile) {
  std::string text;
  for (size_t axis = 0; axis < tile.sizes.size(); ++axis) {
    if (tile.sizes[axis] == 1 && tile.vector_axis != axis) continue;
    text += fmt::format("{}{}={}{}", text.empty() ? "" : " ", profile.names[axis], tile.sizes[axis],
                        tile.vector_axis == axis ? "v" : "");
  }
  return text.empty() ? "scalar" : text;
}

std::string describe(const Profile& profile, const ReductionShape& shape) {
  std::string text;
  for (size_t i = 0; i < shape.order.size(); ++i) {
    text +=
        fmt::format("{}{}/{}", i == 0 ? "" : " ", profile.names[shape.order[i]], shape.unrolled[i]);
  }
  return text;
}

}  // namespace hone
