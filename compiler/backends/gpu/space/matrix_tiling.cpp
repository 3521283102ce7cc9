#include "compiler/backends/gpu/space/matrix_tiling.h"

#include <algorithm>

namespace hone::gpu {

int64_t step_of(const StageSchedule& schedule, const Axis& axis, Loop::Role role) {
  const auto is_it = [&](const Loop& loop) { return loop.axis == axis.name && loop.role == role; };
  return std::ranges::count_if(schedule.loops, is_it) == 1
             ? std::ranges::find_if(schedule.loops, is_it)->step
             : 0;
}

MatrixTiling matrix_tiling_of(const FusedNest& nest, const StageSchedule& schedule,
                              const Gpu& gpu) {
  using enum Loop::Role;
  const MatrixProduct& product = nest.matrix.value();
  const MatrixInstruction& row = *product.row;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw IllegalSchedule("`{}` cannot use `{}`: {}", schedule.stage, row.name, rule);
  };
  require(row.runs_on(gpu), row.is_wgmma()
                                ? "it needs CUDA and sm_90a"
                                : fmt::format("it needs CUDA and sm_{}", row.capability));
  require(std::ranges::count(gpu.failed_instructions, row.name) == 0,
          "it has failed its check on this GPU");
  MatrixTiling tiling{.product = &product,
                      .depth = step_of(schedule, nest.axes.back(), serial),
                      .stages = schedule.shared_buffers,
                      .copies_in_bulk = schedule.copies_in_bulk,
                      .is_persistent = schedule.is_persistent,
                      .band = schedule.band};
  for (size_t axis = 0; axis < nest.parallel_axes; ++axis) {
    const int64_t step = step_of(schedule, nest.axes[axis], block);
    require(step == 1 || std::ranges::count(product.sides, axis) > 0,
            "each axis but the rows and columns needs a `block` loop with a step of 1");
  }
  for (const Loop& loop : schedule.loops) {
    require(loop.role != thread && (loop.role != serial || loop.axis == nest.axes.back().name),
            "it has no `thread` loop, and a plain loop only over the reduction");
  }
  for (const size_t side : {0, 1}) {
    const Axis& axis = nest.axes[product.sides[side]];
    const int64_t unit = side == 0 ? row.rows() : 16;
    const int64_t whole = tiling.block[side] = step_of(schedule, axis, block);
    const int64_t piece = tiling.piece[side] = step_of(schedule, axis, warp);
    require(piece > 0 && piece % unit == 0 && whole > 0 && whole % piece == 0 &&
                whole <= longest_matrix_tile,
            fmt::format("`{}` needs a `block` loop of at most {}, and within it a `warp` loop of a "
                        "multiple of {}",
                        axis.name, longest_matrix_tile, unit));
  }
  const int64_t depth_unit = 32 / row.element_bytes();
  require(tiling.depth > 0 && tiling.depth % depth_unit == 0 && tiling.depth <= longest_matrix_tile,
          fmt::format("the reduction needs one plain loop, with a multiple of {} up to {}",
                      depth_unit, longest_matrix_tile));
  require(tiling.sums() <= most_matrix_sums,
          fmt::format("a thread holds at most {} sums", most_matrix_sums));
  require(row.has_registers(tiling.threads(), tiling.piece[1]),
          "so many threads lack the registers for so many columns");
  require(tiling.stages >= 2 && tiling.stages <= most_pipeline_stages,
          fmt::format("it needs from `shared 2` to `shared {}`", most_pipeline_stages));
  require(!tiling.copies_in_bulk || (product.operands[0].bulk && product.operands[1].bulk),
          "`bulk` needs `wgmma`, and factors that are matrices with rows aligned to 16 bytes");
  require(!tiling.is_persistent || tiling.copies_in_bulk, "`persistent` needs `bulk`");
  require(tiling.band >= 1 && tiling.band <= longest_matrix_tile,
          fmt::format("a band has from 1 to {} rows of tiles", longest_matrix_tile));
  return tiling;
}

}  // namespace hone::gpu
