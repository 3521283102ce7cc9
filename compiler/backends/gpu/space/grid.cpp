#include "compiler/backends/gpu/space/grid.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/lower/accumulation.h"
#include "compiler/loops/span.h"

namespace hone::gpu {
namespace {

using Role = Loop::Role;

constexpr int64_t max_step = int64_t{1} << 40;
constexpr int64_t max_threads = 1024;
constexpr double max_unrolled_points = 8192;

int64_t aligned(int64_t bytes) {
  return ceil_div(bytes, widest_vector_bytes) * widest_vector_bytes;
}

void add_loop(const Loop& loop, Grid& grid) {
  const FusedNest& nest = *grid.nest;
  const size_t number = std::ranges::find(nest.axes, loop.axis, &Axis::name) - nest.axes.begin();
  AxisLoops& axis = grid.axes[number];
  const bool is_first = axis.block_step == 0 && axis.serial_step == 0;
  const bool is_parallel = number < nest.parallel_axes;
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    throw IllegalSchedule("`{}/{}` in `{}`: {}", loop.axis, loop.step, nest.source.stage.name,
                          rule);
  };
  require(loop.role != Role::parallel, "a GPU has `block` and `thread` loops, not `parallel`");
  require(loop.role != Role::warp, "a `warp` loop needs a matrix instruction, named with `using`");
  require(loop.step >= 1 && loop.step <= max_step && (is_first || axis.run % loop.step == 0),
          "a step is at least 1, and divides the step of the loop around it");
  if (loop.role == Role::block) {
    require(is_first, "only an axis's first loop can be over blocks");
    require(is_parallel || (!nest.is_scan() && !grid.split_axis),
            "blocks can share one reduced axis, and no scan");
    if (!is_parallel) grid.split_axis = number;
    axis.span = axis.block_step = loop.step;
  } else if (is_first || (!is_parallel && axis.serial_step == 0)) {
    require(loop.role == Role::serial, "threads need a loop around them that walks the whole axis");
    axis.span = axis.serial_step = loop.step;
  } else {
    const InnerLoop inner{number, loop.step, axis.run / loop.step, loop.role == Role::thread};
    require(is_parallel || !nest.is_scan() || (inner.is_threads && axis.run == axis.span),
            "a scanned axis has a plain loop, then at most one over threads");
    grid.inner.push_back(inner);
    if (inner.is_threads) {
      require(inner.count <= max_threads / grid.threads, "a block has at most 1024 threads");
      axis.threads *= inner.count;
      grid.threads *= inner.count;
      if (!is_parallel) grid.combining_threads *= inner.count;
    }
  }
  axis.run = loop.step;
}

void complete_axes(Grid& grid) {
  const FusedNest& nest = *grid.nest;
  double points = 1;
  for (size_t number = 0; number < grid.axes.size(); ++number) {
    AxisLoops& axis = grid.axes[number];
    const std::optional<int64_t> extent = nest.axes[number].extent.as_integer();
    const bool is_whole = axis.block_step == 0 && axis.serial_step == 0;
    if (is_whole ? !extent : grid.split_axis == number && axis.serial_step == 0) {
      throw IllegalSchedule("axis `{}` of `{}` needs a plain loop", nest.axes[number].name,
                            nest.source.stage.name);
    }
    if (is_whole) axis.span = axis.run = std::max<int64_t>(*extent, 1);
    axis.points = axis.span / axis.threads;
    points *= static_cast<double>(axis.points);
    if (points > max_unrolled_points) {
      throw IllegalSchedule("a thread of `{}` unrolls over {} points; add loops or shorten steps",
                            nest.source.stage.name, max_unrolled_points);
    }
    if (number < nest.parallel_axes) grid.results *= axis.points;
  }
}

SharedTile tile_of(const Grid& grid, const Summary& factor, int64_t element_bytes) {
  const FusedNest& nest = *grid.nest;
  const size_t reduced = nest.parallel_axes;
  SharedTile tile;
  for (size_t axis = 0; axis < reduced; ++axis) {
    if (!has(factor.axes, axis) || grid.axes[axis].span == 1) continue;
    if (tile.axis) {
      throw IllegalSchedule("a shared factor of `{}` varies along both `{}` and `{}`; join them",
                            nest.source.stage.name, nest.axes[*tile.axis].name,
                            nest.axes[axis].name);
    }
    tile.axis = axis;
    tile.width = grid.axes[axis].span;
  }
  // Neighbouring threads fetch along whichever axis is the more nearly contiguous.
  tile.transposes =
      !tile.axis || widest_stride(factor, reduced) < widest_stride(factor, *tile.axis);
  const size_t along = tile.transposes ? reduced : *tile.axis;
  for (const FlatAccess& read : factor.reads) tile.run = std::max(tile.run, read.vectors[along]);
  const int64_t elements = tile.width * grid.axes[reduced].span;
  while (tile.run > 1 &&
         (grid.axes[along].span % tile.run != 0 || elements < tile.run * grid.threads))
    tile.run /= 2;
  // Rows stay aligned for vectors, and the elements of a column fall into different banks.
  tile.pitch =
      tile.width + (tile.transposes && tile.width >= 8 ? widest_vector_bytes / element_bytes : 0);
  return tile;
}

/// The loops must give each of a lane's bits to one axis, and the block must be whole warps.
int64_t shuffled_lanes_of(const Grid& grid, const Gpu& gpu) {
  if (gpu.api != "cuda" || grid.nest->is_scan() || grid.threads % warp_threads != 0) return 0;
  int64_t lanes = 0;
  int64_t stride = 1;
  for (auto loop = grid.inner.rbegin(); loop != grid.inner.rend() && stride < warp_threads;
       ++loop) {
    if (!loop->is_threads) continue;
    const int64_t count = std::gcd(loop->count, warp_threads / stride);
    if (loop->axis >= grid.nest->parallel_axes) lanes |= (count - 1) * stride;
    if (count != loop->count) break;
    stride *= count;
  }
  return lanes;
}

/// A block's span is its tile, which `MatrixTiling` divides further.
void plan_matrix(Grid& grid, const StageSchedule& schedule, const Gpu& gpu) {
  const MatrixTiling& tiling = grid.matrix.emplace(matrix_tiling_of(*grid.nest, schedule, gpu));
  for (const Loop& loop : schedule.loops) {
    if (loop.role != Role::warp) add_loop(loop, grid);
  }
  grid.threads = tiling.threads();
  grid.results = tiling.sums();
  grid.shared_bytes = tiling.shared_bytes();
}

void plan_attention(Grid& grid, const StageSchedule& schedule, const Gpu& gpu) {
  const AttentionTiling& tiling =
      grid.attention.emplace(attention_tiling_of(*grid.nest, schedule, gpu));
  for (const Loop& loop : schedule.loops) {
    if (loop.role == Role::block || loop.role == Role::serial) add_loop(loop, grid);
  }
  grid.threads = tiling.threads();
  grid.results = tiling.results();
  grid.shared_bytes = tiling.shared_bytes(gpu);
}

const StageSchedule& entry_for(const Nest& nest, const std::vector<StageSchedule>& stages) {
  return *std::ranges::find(stages, nest.stage.name, &StageSchedule::stage);
}

/// The stages that attention computes in its own loop, as their entries must say.
std::set<std::string> scores_of(Fuser& fuser, const std::vector<StageSchedule>& stages) {
  std::set<std::string> names;
  for (const Nest& nest : fuser.structure().nests) {
    if (nest.stage.combiner != Combiner::tuple) continue;
    const StageSchedule& entry = entry_for(nest, stages);
    const std::optional<FusedAttention>& attention = fuser.fuse(nest, entry)->attention;
    if (!attention) continue;
    const StageSchedule wanted{.stage = attention->scores.stage.name,
                               .location = location_of_scores(entry)};
    if (entry_for(attention->scores, stages) != wanted) {
      throw IllegalSchedule(
          "`{0}` computes its scores in its loop over the keys; write just `stage {1} at {0}:{2}`",
          entry.stage, wanted.stage, wanted.location.depth);
    }
    names.insert(wanted.stage);
  }
  return names;
}

void add_shared_memory(Grid& grid) {
  const FusedNest& nest = *grid.nest;
  const int64_t element_bytes = byte_size(register_type(nest.value->dtype));
  if (grid.combining_threads > 1) {
    for (const Expr& term : terms_of(nest.value))
      grid.shared_bytes +=
          aligned(grid.threads * grid.results * byte_size(register_type(term->dtype)));
  }
  if (grid.shared_buffers == 0) return;
  if (grid.shared_buffers < 0 || grid.shared_buffers > 2 || !nest.is_sum_of_products() ||
      nest.axes.size() != nest.parallel_axes + 1 || grid.axes.back().serial_step == 0) {
    throw IllegalSchedule(
        "`shared` in `{}` takes 1 or 2 buffers, and a sum of products with all of its reduced axes "
        "in one loop",
        nest.source.stage.name);
  }
  for (const Summary& factor : nest.terms) {
    const SharedTile& tile = grid.tiles.emplace_back(tile_of(grid, factor, element_bytes));
    grid.shared_bytes +=
        aligned(grid.shared_buffers * grid.axes.back().span * tile.pitch * element_bytes);
  }
}

/// Whether each block takes whole rows: of `step` positions along the first `count` axes.
bool takes_rows(const Grid& grid, size_t count, int64_t step) {
  const FusedNest& nest = *grid.nest;
  const std::string rows = joined(row_axes(nest.source, count));
  for (size_t axis = 0; axis < grid.axes.size(); ++axis) {
    const bool is_rows = axis == 0 && count > 0;
    if (is_rows && nest.axes[0].name != rows) return false;
    if (grid.axes[axis].block_step != (is_rows ? step : 0)) return false;
  }
  return !grid.matrix && !grid.attention && !nest.is_scan() &&
         nest.source.stage.kind != Stage::Kind::scatter;
}

/// Checks the nests that share the launch of `last`, and keeps what fits of theirs in shared
/// memory.
void join_launch(const Structure& structure, std::vector<Grid>& grids, size_t first, size_t last,
                 int64_t room) {
  const Grid& host = grids[last];
  const int64_t step = host.axes.empty() ? 0 : host.axes[0].block_step;
  const size_t count = step == 0 ? 0 : members_of(host.nest->axes[0].name).size();
  for (size_t i = first; i <= last; ++i) {
    // A shuffle takes whole warps.
    if (std::ranges::max(std::span(grids).subspan(first), {}, &Grid::threads).threads %
            warp_threads !=
        0)
      grids[i].shuffled_lanes = 0;
    if (count > common_row_axes(structure, first, last) || !takes_rows(grids[i], count, step)) {
      throw IllegalSchedule(
          "`{}` cannot share the launch of `{}`: the only block loop of each must take the same "
          "rows, along its first axes, and a row must read no other",
          structure.nests[i].stage.name, structure.nests[last].stage.name);
    }
  }
  for (size_t i = first; i < last; ++i) {
    const Nest& nest = structure.nests[i];
    bool is_local = !structure.kernel.is_output(nest.tensor);
    for (size_t later = last + 1; later < structure.nests.size(); ++later) {
      for (const Expr& access : structure.nests[later].loads())
        is_local = is_local && access->name != nest.tensor;
    }
    const FusedNest& fused = *grids[i].nest;
    Shape kept{std::max<int64_t>(step, 1)};
    for (size_t axis = count > 0 ? 1 : 0; axis < fused.parallel_axes; ++axis)
      kept.push_back(fused.axes[axis].extent);
    const int64_t elements = element_count(kept).as_integer().value_or(0);
    const int64_t bytes = aligned(elements * byte_size(nest.dtype()));
    if (!is_local || bytes > room) continue;
    grids[i].kept_elements = elements;
    grids[i].shared_bytes += bytes;
    room -= bytes;
  }
}

/// Returns the shared memory that is left.
int64_t check_limits(std::span<const Grid> launch, const Gpu& gpu) {
  int64_t room = launch[0].matrix      ? gpu.shared_bytes
                 : launch[0].attention ? attention_room(gpu)
                                       : gpu.shared_limit();
  for (const Grid& grid : launch) {
    const auto require_within = [&](int64_t needed, int64_t limit, std::string_view what) {
      if (needed <= limit) return;
      throw IllegalSchedule("`{}` needs {} {}, and this GPU has room for {}",
                            grid.nest->source.stage.name, needed, what, limit);
    };
    require_within(grid.tile_count().as_integer().value_or(0), Gpu::most_blocks, "blocks");
    require_within(grid.threads, gpu.block_threads, "threads in a block");
    require_within(grid.shared_bytes, room, "bytes of shared memory");
    room -= grid.shared_bytes;
  }
  return room;
}

}  // namespace

Expr Grid::block_count(size_t axis) const {
  const int64_t step = axes[axis].block_step;
  if (step == 0) return 1;
  const Expr& extent = nest->axes[axis].extent;
  return extent.as_integer() ? ceil_div(extent->integer, step) : simplify(steps_in(extent, step));
}

Expr Grid::tile_count() const {
  Shape counts;
  for (size_t axis = 0; axis < axes.size(); ++axis) counts.push_back(block_count(axis));
  return element_count(counts);
}

Grid plan_grid(Fuser& fuser, const Nest& nest, const StageSchedule& schedule, const Gpu& gpu) {
  if (!schedule.fetches.empty())
    throw IllegalSchedule("`{}` has a `fetch`, which needs a CPU", schedule.stage);
  if (!schedule.vector_axis.empty()) {
    throw IllegalSchedule(
        "`{}` names a vector axis; on a GPU, a thread's neighbours are its vectors",
        schedule.stage);
  }
  Grid grid{.nest = fuser.fuse(nest, schedule), .shared_buffers = schedule.shared_buffers};
  grid.axes.resize(grid.nest->axes.size());
  if (grid.nest->matrix) {
    plan_matrix(grid, schedule, gpu);
    return grid;
  }
  if (grid.nest->attention) {
    plan_attention(grid, schedule, gpu);
    return grid;
  }
  if (schedule.copies_in_bulk || schedule.is_persistent || schedule.band != 1)
    throw IllegalSchedule("`bulk`, `persistent` and `band` in `{}` need a matrix instruction",
                          schedule.stage);
  for (const Loop& loop : schedule.loops) add_loop(loop, grid);
  complete_axes(grid);
  grid.shuffled_lanes = shuffled_lanes_of(grid, gpu);
  add_shared_memory(grid);
  return grid;
}

std::vector<Grid> plan_grids(Fuser& fuser, const std::vector<StageSchedule>& stages,
                             const Gpu& gpu) {
  const Structure& structure = fuser.structure();
  std::vector<Grid> grids;
  const std::set<std::string> scores = scores_of(fuser, stages);
  std::vector<Location> waiting;  // Of the nests since the last launch.
  for (const Nest& nest : structure.nests) {
    const StageSchedule& entry = entry_for(nest, stages);
    if (scores.contains(entry.stage)) {
      if (!waiting.empty()) break;
      grids.push_back({.nest = fuser.fuse(nest, entry), .is_scores = true});
      continue;
    }
    grids.push_back(plan_grid(fuser, nest, entry, gpu));
    if (!entry.location.host.empty()) {
      grids.back().joins_next = true;
      waiting.push_back(entry.location);
      continue;
    }
    const size_t first = grids.size() - 1 - waiting.size();
    if (std::ranges::count(waiting, Location{entry.stage, 1}) != std::ssize(waiting)) break;
    const int64_t room = check_limits(std::span(grids).subspan(first), gpu);
    if (!waiting.empty()) join_launch(structure, grids, first, grids.size() - 1, room);
    waiting.clear();
  }
  if (!waiting.empty()) {
    throw IllegalSchedule(
        "`{}:{}` is no location: on a GPU, one is the first loop of the next stage that has none",
        waiting[0].host, waiting[0].depth);
  }
  return grids;
}

std::vector<Axis> row_axes(const Nest& nest, size_t count) {
  std::vector<Axis> axes = nest.stage.axes;
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  axes.resize(std::min(axes.size(), count));
  return axes;
}

size_t common_row_axes(const Structure& structure, size_t first, size_t last) {
  std::vector<Axis> common = row_axes(structure.nests[last], SIZE_MAX);
  for (size_t i = first; i <= last; ++i) {
    const std::vector<Axis> rows = row_axes(structure.nests[i], SIZE_MAX);
    common.erase(std::ranges::mismatch(common, rows, {}, &Axis::extent, &Axis::extent).in1,
                 common.end());
    for (const Expr& access : structure.nests[i].loads()) {
      const std::optional<size_t> producer = structure.find_producer(access->name);
      if (!producer || *producer < first) continue;
      const std::vector<Axis>& dimensions = structure.nests[*producer].stage.axes;
      size_t same = 0;
      for (size_t d = 0; d < dimensions.size() && same < common.size(); ++d) {
        if (dimensions[d].extent == 1) continue;
        if (access[d] != variable(rows[same].name)) break;
        ++same;
      }
      common.resize(same);
    }
  }
  return common.size();
}

}  // namespace hone::gpu
