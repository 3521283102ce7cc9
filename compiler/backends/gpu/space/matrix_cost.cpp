#include "compiler/backends/gpu/space/matrix_cost.h"

#include <cmath>

#include "compiler/kernel/polynomial.h"

namespace hone::gpu {
namespace {

constexpr double sector_bytes = 32;

class MatrixModel {
 public:
  MatrixModel(const Grid& grid, const Gpu& gpu, const GpuPrices& prices)
      : grid_(grid),
        nest_(*grid.nest),
        tiling_(grid.matrix.value()),
        gpu_(gpu),
        prices_(prices),
        warps_(real(grid.threads / warp_threads)),
        depth_bytes_(real(tiling_.depth * tiling_.row().element_bytes())) {}

  NestCost run() const {
    NestCost cost;
    for (size_t axis = 0; axis < grid_.axes.size(); ++axis) cost.blocks *= count_along(axis);
    const int64_t depth = grid_.split_axis ? grid_.axes.back().block_step : nest_.extents.back();
    cost.steps = real(ceil_div(depth, tiling_.depth));
    const Pass each = step();
    cost.total.add(each, cost.steps);
    cost.total.add(ending(), 1);
    // A persistent block sets up once, and has each tile's operands fetched during the last one's
    // ending.
    const double starts = tiling_.is_persistent ? 1 / std::ceil(cost.blocks / gpu_.units) : 1;
    cost.total.waits += starts * 2 * prices_.load_latency;
    cost.total.instructions += 60 + 10 * real(tiling_.stages);
    cost.registers = 30 + real(tiling_.sums()) + each.live_values;
    cost.wave_bytes = wave_bytes(cost);
    return cost;
  }

 private:
  double count_along(size_t axis) const {
    const int64_t step = grid_.axes[axis].block_step;
    return step == 0 ? 1 : real(ceil_div(nest_.extents[axis], step));
  }

  Pass multiply() const {
    const MatrixInstruction& row = tiling_.row();
    const auto [rows, columns] = tiling_.piece;
    const double groups = real(tiling_.groups_along(0) * tiling_.groups_along(1));
    const double rate = row.rate * (row.is_wgmma() ? prices_.wgmma_products : prices_.mma_products);
    Pass pass{.instructions = 12,
              .multiplying = real(tiling_.block[0] * tiling_.block[1] * tiling_.depth) / rate};
    const double uses = real(rows / row.rows()) * depth_bytes_ / real(row.depth_bytes);
    // Each `wgmma` reads both of its operands afresh.
    const double lines =
        real(row.is_wgmma() ? rows / row.rows() * (row.rows() + columns) : rows + columns);
    pass.wavefronts = groups * lines * depth_bytes_ / wavefront_bytes / warps_;
    if (row.is_wgmma()) {
      pass.instructions += 6 * uses;
      return pass;
    }
    // A warp has the tensor core of one scheduler.
    pass.multiplying *= std::max(1.0, prices_.schedulers / 2 / groups);
    pass.instructions += uses * real(columns / 8) + lines * depth_bytes_ / 512;
    pass.live_values = real(rows + columns) / 4;
    return pass;
  }

  void add_copy(size_t side, Pass& pass) const {
    const size_t axis = tiling_.product->sides[side];
    const bool has_tail =
        nest_.extents[axis] % tiling_.block[side] != 0 || !nest_.axes[axis].extent.as_integer();
    add_tile_bytes(tiling_.tile(side), grid_.threads, pass);
    if (tiling_.copies_in_bulk) return;
    add_tile_copy(tiling_.product->operands[side], tiling_.tile(side), grid_.threads, has_tail,
                  gpu_, prices_, pass);
  }

  Pass step() const {
    Pass pass = multiply();
    // The tensor cores work while a warp issues these.
    const double issuing = prices_.lone_warp_instruction * pass.instructions;
    for (const size_t side : {0, 1}) add_copy(side, pass);
    // Copies through registers end within their step, however many stages there are.
    const double ahead =
        gpu_.capability < 80
            ? 1
            : real(tiling_.stages - 1 - (tiling_.copies_in_bulk ? 0 : tiling_.steps_running()));
    const double latency = 2 * prices_.load_latency;  // Under load.
    pass.waits += std::max({pass.multiplying - issuing, latency / ahead - issuing, 0.0}) +
                  latency / 4 / ahead;
    if (!tiling_.copies_in_bulk)
      pass.waits += prices_.barrier_latency *
                    (tiling_.row().is_wgmma() && tiling_.steps_running() == 0 ? 4 : 1);
    return pass;
  }

  Pass ending() const {
    const double sums = real(tiling_.sums());
    const double results = real(tiling_.block[0] * tiling_.block[1]);
    Pass pass;
    const auto add_access = [&](const FlatAccess& access) {
      const auto [rows, columns] = tiling_.product->sides;
      if (access.strides[rows] == 0 || access.strides[columns] == 0) return;
      const bool has_pairs = access.vectors[columns] > 1;
      pass.instructions += sums * (has_pairs ? 1 : 3);
      pass.wavefronts += sums * (has_pairs ? 4 : 8);
      pass.bytes += results * (std::min(access.strides[rows], access.strides[columns]) == 1
                                   ? real(access.element_bytes)
                                   : sector_bytes);
    };
    add_access(nest_.result_access);
    if (grid_.split_axis) return pass;
    for (const FlatAccess& read : nest_.epilogue_summary.reads) add_access(read);
    for (const Work& work : nest_.epilogue_summary.work)
      pass.instructions += sums * work.instructions;
    pass.waits = nest_.epilogue_summary.reads.empty() ? 0 : prices_.load_latency;
    return pass;
  }

  /// A wave has about one block on each unit, and the band decides its shape.
  double wave_bytes(const NestCost& cost) const {
    const double rows = count_along(tiling_.product->sides[0]);
    const double columns = count_along(tiling_.product->sides[1]);
    const double wave = std::min(real(gpu_.units), rows * columns);
    const double wide = std::min(columns, std::ceil(wave / std::min(rows, real(tiling_.band))));
    const double lines = std::min(rows, std::ceil(wave / wide)) * real(tiling_.block[0]) +
                         wide * real(tiling_.block[1]);
    return cost.blocks / wave * lines * depth_bytes_ * cost.steps;
  }

  const Grid& grid_;
  const FusedNest& nest_;
  const MatrixTiling& tiling_;
  const Gpu& gpu_;
  const GpuPrices& prices_;
  double warps_;
  double depth_bytes_;
};

}  // namespace

void add_tile_bytes(const SwizzledTile& tile, int64_t threads, Pass& pass) {
  const double bytes = real(tile.chunks() * chunk_bytes);
  pass.wavefronts += bytes / wavefront_bytes / real(threads / warp_threads);
  // A short line is part of a line of the cache, and costs nearly as much.
  pass.bytes += bytes * std::max(1.0, std::sqrt(wavefront_bytes / real(tile.line_bytes)));
}

void add_tile_copy(const MatrixOperand& operand, const SwizzledTile& tile, int64_t threads,
                   bool has_tail, const Gpu& gpu, const GpuPrices& prices, Pass& pass) {
  const double chunks = real(ceil_div(tile.chunks(), threads));
  const double elements = operand.chunks ? 1 : real(chunk_bytes / byte_size(operand.value->dtype));
  for (const FlatAccess& read : operand.summary.reads) {
    pass.instructions +=
        chunks * elements * (2 + (read.divisions > 0 ? 2 : 0) + (read.is_guarded ? 6 : 0)) +
        4 * read.divisions;
    pass.live_values +=
        chunks * ((read.divisions > 0 || has_tail ? 1 : 0) + (read.is_guarded ? 2 : 0));
    if (operand.chunks) continue;
    // A warp's load spans the sectors of neighbouring elements, or of as many chunks.
    pass.wavefronts += chunks * elements * (operand.gathers_across_lines ? 1 : 4);
    pass.live_values += 2 * std::min(chunks * elements, 32.0);
  }
  for (const Work& work : operand.summary.work)
    pass.instructions += operand.chunks ? 0 : chunks * elements * work.instructions;
  if (!operand.chunks) pass.waits += prices.load_latency;
  if (operand.chunks && !operand.is_copied_asynchronously(gpu)) pass.live_values += 4 * chunks;
}

NestCost matrix_cost(const Grid& grid, const Gpu& gpu, const GpuPrices& prices) {
  return MatrixModel(grid, gpu, prices).run();
}

}  // namespace hone::gpu
