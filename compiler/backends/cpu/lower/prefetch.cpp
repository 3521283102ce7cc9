#include "compiler/backends/cpu/lower/prefetch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"
#include "runtime/target/target.h"

namespace hone {
namespace {

/// Prefetches `bytes` of a window of pages ahead of `cursor`, a line from each page in turn.
/// Hardware prefetchers follow each page separately, so that keeps more of memory busy than one
/// stream does.
void stream_ahead(const std::string& buffer, const Expr& cursor, int64_t bytes,
                  LoopBuilder& builder) {
  constexpr int64_t page_bytes = 4096;
  constexpr int64_t most_pages = 8;
  const int64_t pages = std::gcd(ceil_div(bytes, Target::line_bytes), most_pages);
  const int64_t window = pages * page_bytes;
  const int64_t turn = pages * Target::line_bytes;
  for (int64_t offset = 0; offset < bytes; offset += turn) {
    const Expr ahead = cursor + (window + offset);
    const Expr first = builder.bind((ahead & -window) + (ahead & (window - turn)) / pages);
    for (int64_t page = 0; page < pages; ++page)
      builder.add({Prefetch{buffer, first + page * page_bytes, 1}});
  }
}

/// What `Lookahead::panel_strides` holds, for an operand whose byte offset is `offset`.
std::vector<int64_t> panel_strides_of(const Nest& nest, const NestPlan& plan, const Expr& offset) {
  const std::vector<Axis> axes = nest.axes();
  Bindings origin;
  for (const Axis& axis : axes) origin.emplace(axis.name, 0);
  std::vector<int64_t> strides(axes.size(), 0);
  for (size_t axis = 0; axis < nest.stage.axes.size(); ++axis) {
    const int64_t width = plan.vector_axis == axis ? plan.lanes : 1;
    Bindings next = origin;
    next.at(axes[axis].name) = width;
    strides[axis] = simplify(substitute(offset, next)).as_integer().value_or(0) / width;
  }
  return strides;
}

/// The byte offsets of the panels that a tile reads, from its first.
std::vector<int64_t> panels_of(const Lookahead& lookahead, const Tile& tile) {
  const std::vector<int64_t>& strides = lookahead.panel_strides;
  std::vector<size_t> across;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0) across.push_back(axis);
  }
  std::vector<int64_t> panels;
  for (const TilePoint& point : tile.points(across)) {
    panels.push_back(
        std::inner_product(strides.begin(), strides.end(), point.offsets.begin(), int64_t{0}));
  }
  return panels;
}

}  // namespace

std::optional<Lookahead> start_lookahead(const Nest& nest, const NestPlan& plan, const Pack& pack,
                                         const Expr& access, int64_t bytes, const Layout& layout,
                                         size_t depth, const Region& region, LoopBuilder& builder) {
  const std::vector<Axis> axes = nest.axes();
  const std::set<std::string> used = variables_of(access);
  std::vector<bool> moves_with;
  moves_with.reserve(axes.size());
  for (const Axis& axis : axes) moves_with.push_back(used.contains(axis.name));
  const auto reuses = [&](size_t loop) { return !moves_with[plan.loops[loop].axis]; };
  size_t end = plan.register_depth;
  while (end > plan.parallel_loops && !reuses(end - 1)) --end;
  size_t begin = end;
  while (begin > plan.parallel_loops && reuses(begin - 1)) --begin;
  if (depth != (begin == end ? plan.register_depth : begin)) return std::nullopt;

  int64_t passes = 1;
  std::vector<int64_t> block(axes.size(), 1);
  bool has_whole_reduction = true;
  Bindings start;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    start.emplace(axes[axis].name, region[axis].begin);
    // A symbolic extent is taken to be a few tiles long.
    int64_t extent = region[axis].capacity.as_integer().value_or(8 * plan.tile[axis]);
    for (const NestPlan::Level& outer : std::span(plan.loops).first(depth)) {
      if (outer.axis != axis) continue;
      extent = std::min(extent, outer.step);  // Few pieces are stretched.
      has_whole_reduction = has_whole_reduction && !nest.is_reduced(axis);
    }
    if (moves_with[axis]) {
      block[axis] = extent;
    } else {
      passes *= std::max<int64_t>(ceil_div(extent, plan.tile[axis]), 1);
    }
  }
  if (pack.reuses != 0) passes = pack.reuses;

  const Expr offset = layout.flat_index(access->args) * byte_size(access->dtype);
  Lookahead lookahead{access->name, 0, moves_with,
                      static_cast<double>(bytes) / static_cast<double>(passes), passes == 1};
  int64_t length = std::reduce(block.begin(), block.end(), bytes, std::multiplies());
  int64_t ahead = lookahead.streams ? 0 : length;
  bool is_lone_stream = false;
  if (pack.in_panels && plan.vector_axis && (passes == 1 || !has_whole_reduction)) {
    // This many panels keep memory busy by themselves, and fewer need a whole block's head start.
    // A tile of one panel walks the whole copy in order, so it can look ahead into the next.
    constexpr int64_t enough_panels = 6;
    constexpr int64_t stream_distance = 1024;
    constexpr int64_t lone_stream_distance = 4096;
    const size_t across = *plan.vector_axis;
    const int64_t panels = std::max<int64_t>(ceil_div(block[across], plan.lanes), 1);
    is_lone_stream = passes == 1 && panels == 1;
    lookahead.panel_strides = panel_strides_of(nest, plan, offset);
    lookahead.streams = is_lone_stream || (passes == 1 && panels >= enough_panels);
    ahead = lookahead.streams ? stream_distance : lookahead.panel_strides[across] * block[across];
    if (is_lone_stream) ahead = lone_stream_distance;
    length /= panels;
  }
  const Expr first = builder.bind(builder.simplify(substitute(offset, start) + ahead));
  lookahead.cursor = builder.new_register(first);
  if (pack.reuses != 0 && !is_lone_stream) lookahead.end = builder.bind(first + length);
  return lookahead;
}

std::optional<Lookahead> stream_of(const Nest& nest, const NestPlan& plan, const Expr& access) {
  constexpr int64_t distance = 6144;  // Measured on a Zen 5, 4 to 8 KiB do equally well.
  const std::vector<Axis> axes = nest.axes();
  if (!plan.vector_axis || !is_data_free(access[0]) ||
      Polynomial(access[0]).coefficient_of(variable(axes[*plan.vector_axis].name)) != 1)
    return std::nullopt;
  Lookahead stream{access->name};
  const std::set<std::string> used = variables_of(access[0]);
  for (const Axis& axis : axes) stream.moves_with.push_back(used.contains(axis.name));
  stream.ahead =
      read(access->name, access->dtype, 1, access[0] + distance / byte_size(access->dtype));
  return stream;
}

void advance(const Lookahead& lookahead, const Tile& tile, LoopBuilder& builder) {
  if (lookahead.ahead) {
    std::vector<size_t> moving;
    for (size_t axis = 0; axis < tile.size.size(); ++axis) {
      if (lookahead.moves_with[axis]) moving.push_back(axis);
    }
    for (const TilePoint& point : tile.points(moving))
      fetch_at(*lookahead.ahead, tile, point, builder);
    return;
  }
  const std::vector<int64_t> panels = panels_of(lookahead, tile);
  double share = lookahead.bytes_per_element / static_cast<double>(panels.size());
  for (size_t axis = 0; axis < tile.size.size(); ++axis) {
    if (lookahead.moves_with[axis]) share *= static_cast<double>(tile.size[axis]);
  }
  const auto bytes = static_cast<int64_t>(std::ceil(share));
  const Expr cursor = builder.snapshot(lookahead.cursor);
  if (lookahead.streams && lookahead.panel_strides.empty()) {
    stream_ahead(lookahead.buffer, cursor, bytes, builder);
  } else {
    for (int64_t offset = 0; offset < bytes; offset += Target::line_bytes) {
      for (const int64_t panel : panels)
        builder.add(
            {Prefetch{lookahead.buffer, cursor + (panel + offset), lookahead.streams ? 1 : 2}});
    }
  }
  builder.add({Assign{lookahead.cursor,
                      lookahead.end ? minimum(cursor + bytes, *lookahead.end) : cursor + bytes}});
}

void fetch(const Expr& access, const NestPlan& plan, const Tile& tile, const Expr& counter,
           const Expr& trips, LoopBuilder& builder) {
  constexpr int64_t most_per_trip = 4;
  const Polynomial index(access[0]);
  const std::set<std::string> used = variables_of(access[0]);
  const auto is_used = [&](const NestPlan::Level& loop) {
    return used.contains(tile.axes[loop.axis]);
  };
  const auto elements_per_line = [&](size_t axis) {
    const int64_t stride = std::abs(index.coefficient_of(variable(tile.axes[axis])));
    return stride == 0
               ? 1
               : std::max<int64_t>(Target::line_bytes / (stride * byte_size(access->dtype)), 1);
  };

  std::vector<Expr> first = tile.begin;
  int64_t trips_for_all = trips.as_integer().value_or(Target::line_bytes);
  if (const NestPlan::Level& innermost = plan.loops.back(); is_used(innermost)) {
    // An operand is needed now, so it is the next tile's that there is time to fetch.
    const auto outer = std::span(plan.loops).first(plan.register_depth);
    const auto next = std::find_if(outer.rbegin(), outer.rend(), is_used);
    if (next != outer.rend()) first[next->axis] = first[next->axis] + next->step;
    trips_for_all = elements_per_line(innermost.axis) / innermost.step;
  }

  // Counts that are powers of two make a line's place cheap to compute.
  std::vector<int64_t> counts(first.size(), 1);
  int64_t lines = 1;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (!used.contains(tile.axes[axis])) continue;
    counts[axis] = static_cast<int64_t>(
        std::bit_ceil<uint64_t>(ceil_div(tile.size[axis], elements_per_line(axis))));
    lines *= counts[axis];
  }
  const auto per_trip =
      std::min(most_per_trip, static_cast<int64_t>(std::bit_ceil<uint64_t>(
                                  ceil_div(lines, std::max<int64_t>(trips_for_all, 1)))));
  for (int64_t i = 0; i < per_trip; ++i) {
    Expr line = counter * per_trip + i;
    Bindings coordinates;
    for (size_t axis = counts.size(); axis-- > 0; line = line / counts[axis]) {
      coordinates.emplace(tile.axes[axis],
                          first[axis] + line % counts[axis] * elements_per_line(axis));
    }
    builder.add({Prefetch{access->name, builder.simplify(substitute(access[0], coordinates) *
                                                         byte_size(access->dtype))}});
  }
}

void fetch_at(const Expr& access, const Tile& tile, const TilePoint& point, LoopBuilder& builder) {
  const int64_t bytes = byte_size(access->dtype);
  if (tile.vector_axis && point.offsets[*tile.vector_axis] * bytes % Target::line_bytes != 0)
    return;
  Bindings coordinates;
  for (size_t axis = 0; axis < tile.axes.size(); ++axis)
    coordinates.emplace(tile.axes[axis], tile.begin[axis] + point.offsets[axis]);
  builder.add(
      {Prefetch{access->name, builder.simplify(substitute(access[0], coordinates) * bytes), 1}});
}

}  // namespace hone
