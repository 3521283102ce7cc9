#include "compiler/backends/gpu/space/attention_cost.h"

#include <cmath>
#include <numeric>

#include "compiler/backends/gpu/space/matrix_cost.h"
#include "compiler/kernel/polynomial.h"

namespace hone::gpu {
namespace {

using enum FusedAttention::Operand;

class AttentionModel {
 public:
  AttentionModel(const Grid& grid, const Bindings& sizes, const Gpu& gpu, const GpuPrices& prices)
      : grid_(grid),
        nest_(*grid.nest),
        tiling_(grid.attention.value()),
        attention_(*tiling_.attention),
        sizes_(sizes),
        gpu_(gpu),
        prices_(prices),
        threads_(real(grid.threads)),
        rows_(real(tiling_.thread_rows())),
        keys_(real(tiling_.keys)),
        depth_(real(tiling_.depth())),
        columns_(real(tiling_.columns)) {}

  NestCost run() const {
    NestCost cost;
    for (size_t axis = 0; axis < grid_.axes.size(); ++axis) {
      const int64_t step = grid_.axes[axis].block_step;
      cost.blocks *= step == 0 ? 1 : real(ceil_div(nest_.extents[axis], step));
    }
    const int64_t part = grid_.split_axis ? grid_.axes.back().block_step : nest_.extents.back();
    const double all_steps = real(ceil_div(part, tiling_.keys));
    // If all blocks run at once, the launch lasts as long as the slowest.
    cost.steps = std::ceil(all_steps * (cost.blocks > gpu_.units ? visible_share() : 1));
    Pass step = attention_.row != nullptr ? matrix_step() : thread_step();
    add_softmax(step);
    cost.total.add(step, cost.steps);
    cost.total.add(hidden_step(), all_steps - cost.steps);
    cost.total.add(start_and_end(), 1);
    // What ptxas needs besides, for addresses and for fragments on their way.
    const double overhead = attention_.row != nullptr && attention_.row->is_wgmma() ? 14 : 40;
    cost.registers =
        overhead + real(tiling_.scores() + tiling_.results()) + 2 * rows_ + step.live_values;
    return cost;
  }

 private:
  double element_bytes(FusedAttention::Operand operand) const {
    const std::vector<FlatAccess>& reads = attention_.operands[operand].summary.reads;
    return reads.empty() ? 0 : real(reads[0].element_bytes);
  }

  /// Of the keys, for the tile in the middle of the rows.
  double visible_share() const {
    if (attention_.bounds.empty()) return 1;
    const int64_t first = std::max<int64_t>(nest_.extents[attention_.rows] - tiling_.rows, 0) / 2;
    const auto [begin, end] = attention_.visible_keys(first, first + tiling_.rows - 1);
    return std::min(1.0, real(planned_extent(end - begin, sizes_)) / real(nest_.extents.back()));
  }

  Pass matrix_step() const {
    const MatrixInstruction& row = *attention_.row;
    const double groups = real(tiling_.rows / tiling_.piece);
    const double warps = threads_ / real(warp_threads);
    const double elements = keys_ * (depth_ + columns_);
    const double uses = real(tiling_.piece / row.rows());
    Pass pass{.instructions = 16, .multiplying = real(tiling_.rows) * elements};
    if (row.is_wgmma()) {
      pass.multiplying /= prices_.wgmma_products;
      pass.instructions += 6 * uses * (depth_ + keys_) / 16;
      pass.wavefronts = groups * uses * (elements + 64 * depth_) * 2 / wavefront_bytes / warps;
      pass.live_values = real(tiling_.scores()) / 4;
      // A warpgroup waits for each of its two products.
      pass.waits = pass.multiplying / groups + 4 * prices_.barrier_latency;
    } else {
      pass.multiplying *= std::max(1.0, prices_.schedulers / 2 / warps) / prices_.mma_products;
      pass.instructions += elements * (uses / real(4 * row.depth_bytes) + 1.0 / 256);
      pass.wavefronts = elements * 2 / wavefront_bytes;
      pass.live_values = uses * depth_ / 4;
      pass.waits = pass.multiplying / std::ceil(warps / prices_.schedulers) / 2;
    }
    const bool has_tail =
        !nest_.axes.back().extent.as_integer() || nest_.extents.back() % tiling_.keys != 0;
    for (const FusedAttention::Operand operand : {key, value}) {
      add_tile_bytes(tiling_.tile(operand), grid_.threads, pass);
      add_tile_copy(attention_.operands[operand], tiling_.tile(operand), grid_.threads, has_tail,
                    gpu_, prices_, pass);
    }
    const double latency = 2 * prices_.load_latency / real(tiling_.stages - 1);  // Under load.
    pass.waits += prices_.barrier_latency + std::max(latency - 2 * pass.multiplying, 0.0);
    return pass;
  }

  Pass thread_step() const {
    const double lanes = real(tiling_.lanes);
    const int64_t own_columns = tiling_.columns / tiling_.lanes;
    const double run = real(std::gcd<int64_t>(own_columns, 4));
    // The threads of a row read the same queries and weights, and different keys and values.
    const double alike = (depth_ + keys_) / 4 * rows_;
    const double of_keys = depth_ / 4 * keys_ / lanes;
    const double of_values = keys_ * real(own_columns) / run;
    const double scores = real(tiling_.scores());
    Pass pass{.instructions = 16 + scores * (depth_ + 1) + real(tiling_.results()) * keys_ + alike +
                              of_keys + of_values,
              .wavefronts = 2 * (alike + of_keys) + of_values * std::max(1.0, run / 2) + scores,
              .waits = prices_.barrier_latency * (tiling_.shuffles(gpu_) ? 2 : 3)};
    for (const FusedAttention::Operand operand : {key, value}) {
      const double elements = keys_ * (operand == key ? depth_ : columns_);
      pass.instructions += 3 * std::ceil(elements / threads_);
      pass.wavefronts += 2 * std::ceil(elements / threads_);
      pass.bytes += elements * element_bytes(operand);
      pass.live_values = std::max(pass.live_values, 1.5 * elements / threads_);
    }
    pass.live_values += 4 * (rows_ + std::max(keys_ / lanes, real(own_columns)));
    return pass;
  }

  void add_softmax(Pass& pass) const {
    const double scores = real(tiling_.scores());
    const double power = attention_.row != nullptr ? 2.5 : 14;
    const double sharing = 2 * std::log2(real(tiling_.lanes));
    pass.instructions += scores * (3 + power) + real(tiling_.results()) + rows_ * (sharing + power);
    pass.waits += sharing * prices_.barrier_latency / 4;
    const auto points_along = [&](bool has_rows, bool has_keys) {
      return (has_rows ? rows_ : 1) * (has_keys ? scores / rows_ : 1);
    };
    for (const Work& work : attention_.logit_summary.work) {
      pass.instructions += work.instructions * points_along(has(work.axes, attention_.rows),
                                                            has(work.axes, attention_.keys()));
    }
    for (const FlatAccess& read : attention_.logit_summary.reads) {
      const bool has_rows = read.strides[attention_.rows] != 0;
      const double points = points_along(has_rows, read.strides[attention_.keys()] != 0);
      pass.instructions += 3 * points;
      pass.wavefronts += points * (has_rows ? 4 : 1);
      pass.bytes += (has_rows ? real(tiling_.rows) : 1) * keys_ * real(read.element_bytes);
      pass.waits += prices_.load_latency / 2;
      pass.live_values += points / 2 + (has_rows ? 2 * rows_ : 0);
    }
  }

  /// Only checks that the values are finite.
  Pass hidden_step() const {
    const double each = keys_ * columns_ / threads_;
    return {.instructions = 3 * each,
            .wavefronts = each / 2,
            .bytes = keys_ * columns_ * element_bytes(value),
            .waits = prices_.load_latency * each / 64};
  }

  Pass start_and_end() const {
    const double results = real(tiling_.results());
    const double stored = grid_.split_axis ? 12 : real(nest_.result_access.element_bytes);
    Pass pass{.instructions = 120 + 2 * real(tiling_.rows) * depth_ / threads_ + results * stored,
              .wavefronts = results * stored,
              .bytes = real(tiling_.rows) * (depth_ * element_bytes(query) + columns_ * stored),
              .waits = 2 * prices_.load_latency};
    for (const Work& work : nest_.epilogue_summary.work)
      pass.instructions += results * work.instructions;
    return pass;
  }

  const Grid& grid_;
  const FusedNest& nest_;
  const AttentionTiling& tiling_;
  const FusedAttention& attention_;
  const Bindings& sizes_;
  const Gpu& gpu_;
  const GpuPrices& prices_;
  double threads_;
  double rows_;  ///< Of a thread. The rest are of the block.
  double keys_;
  double depth_;
  double columns_;
};

}  // namespace

NestCost attention_cost(const Grid& grid, const Bindings& sizes, const Gpu& gpu,
                        const GpuPrices& prices) {
  return AttentionModel(grid, sizes, gpu, prices).run();
}

}  // namespace hone::gpu
