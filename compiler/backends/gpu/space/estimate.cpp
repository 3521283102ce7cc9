#include "compiler/backends/gpu/space/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/backends/gpu/space/attention_cost.h"
#include "compiler/backends/gpu/space/matrix_cost.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/lower/accumulation.h"

namespace hone::gpu {
namespace {

constexpr double sector_bytes = 32;
constexpr double line_bytes = 128;

/// Counts along each axis.
using Extents = std::vector<double>;

/// The pieces of `unit` bytes that a box of positions touches, `spacing` apart along each axis.
double pieces_touched(const FlatAccess& access, const Extents& box, const Extents& spacing,
                      double unit) {
  std::vector<std::pair<double, double>> moves;  // Bytes between neighbours, and their count.
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (access.strides[axis] == 0 || box[axis] <= 1) continue;
    moves.emplace_back(real(access.strides[axis] * access.element_bytes) * spacing[axis],
                       box[axis]);
  }
  std::ranges::sort(moves);
  double length = real(access.element_bytes);
  double rows = 1;
  for (const auto& [stride, count] : moves) {
    if (rows == 1 && stride <= std::max(length, unit)) {
      length += stride * (count - 1);
    } else {
      rows *= count;
    }
  }
  return rows * std::ceil(length / unit);
}

/// To combine one more term with a reduction's accumulators.
double merge_instructions(const Stage& stage) {
  if (stage.combiner != Combiner::tuple) return stage.combiner == Combiner::sum ? 1 : 4;
  double count = 0;
  for_each_node(merge_of(stage.tuple), [&](const Expr& node) {
    if (!node->args.empty() && node->op != Op::load && node->op != Op::tuple) ++count;
  });
  return count;
}

class NestModel {
 public:
  NestModel(const Grid& grid, const Gpu& gpu, const GpuPrices& prices,
            const std::set<std::string>& in_shared)
      : grid_(grid),
        prices_(prices),
        nest_(*grid.nest),
        in_shared_(in_shared),
        ones_(grid.axes.size(), 1),
        lanes_(ones_),
        words_(real(std::max<int64_t>(byte_size(terms_of(nest_.value)[0]->dtype) / 4, 1))) {
    for (const AxisLoops& axis : grid.axes) {
      points_.push_back(real(axis.points));
      spans_.push_back(real(axis.span));
      runs_.push_back(real(axis.run));
    }
    double left = gpu.warp;
    for (auto loop = grid.inner.rbegin(); loop != grid.inner.rend(); ++loop) {
      const double taken = loop->is_threads ? std::min(left, real(loop->count)) : 1;
      lanes_[loop->axis] *= taken;
      left /= taken;
    }
    warp_ = gpu.warp / left;
    for (size_t axis = 0; axis < grid.axes.size(); ++axis) {
      const AxisLoops& loops = grid.axes[axis];
      const int64_t extent = nest_.extents[axis];
      const int64_t piece = loops.block_step > 0 ? std::min(loops.block_step, extent) : extent;
      blocks_ *= real(ceil_div(extent, piece));
      (axis < nest_.parallel_axes ? repeats_ : steps_) *= real(ceil_div(piece, loops.span));
      has_tail_ = has_tail_ || (axis >= nest_.parallel_axes && extent % loops.span != 0);
    }
    total_.add(grid.shared_buffers > 0 ? shared_step() : direct_step(), repeats_ * steps_);
    total_.add(ending(), repeats_);
    total_.instructions += 20 + 8 * real(std::ssize(grid.axes));
    const bool accumulates = nest_.axes.size() > nest_.parallel_axes;
    const double result_words = real(accumulator_bytes(nest_.source.stage) / 4);
    registers_ =
        20 + (accumulates ? result_words * real(grid.results) : 0) + words_ * total_.live_values;
  }

  NestCost cost() const { return {total_, blocks_, steps_ * repeats_, registers_}; }

 private:
  double points_along(AxisSet axes, const Extents& points) const {
    double count = 1;
    for (size_t axis = 0; axis < points.size(); ++axis) count *= has(axes, axis) ? points[axis] : 1;
    return count;
  }

  void add_access(const FlatAccess& access, const Extents& points, const Extents& spans,
                  Pass& pass) const {
    double vector = 1;
    for (size_t axis = 0; axis < points.size(); ++axis) {
      if (points[axis] > 1)
        vector = std::max(vector, real(std::gcd(access.vectors[axis], grid_.axes[axis].run)));
    }
    // Neighbouring windows overlap, and a thread loads each element once.
    const double elements = pieces_touched(access, points, ones_, real(access.element_bytes));
    const double loads = std::max(elements / vector, 1.0);
    pass.instructions += loads * (access.is_guarded ? 5 : 1) + (access.is_guarded ? elements : 0) +
                         (2 + 4 * access.divisions) * std::sqrt(loads);
    pass.wavefronts += loads * pieces_touched(access, lanes_, runs_, line_bytes);
    pass.live_values += std::min(elements, 96.0) + (access.is_guarded ? std::min(loads, 32.0) : 0);
    // In a loop over a padded window's fused axes, each load has its own address, in two registers.
    // ptxas's counts show that for dense convolutions, and not for a 3x3 depthwise one's short
    // loop.
    constexpr double short_loop_steps = 9;
    if (steps_ > short_loop_steps && access.is_guarded && access.divisions > 0)
      pass.live_values += 2 * std::min(loads, 32.0);
    // A checked index is no fixed distance from its neighbour's, so each has its own address.
    pass.instructions += 4 * access.checks * elements;
    pass.live_values += access.checks > 0 ? 3 * elements : 0;
    if (in_shared_.contains(access.tensor)) return;
    pass.bytes += sector_bytes * pieces_touched(access, spans, ones_, sector_bytes);
    pass.waits = prices_.load_latency;
  }

  void add_summary(const Summary& summary, const Extents& points, const Extents& spans,
                   Pass& pass) const {
    for (const Work& work : summary.work)
      pass.instructions += work.instructions * points_along(work.axes, points);
    for (const FlatAccess& read : summary.reads) add_access(read, points, spans, pass);
  }

  Pass direct_step() const {
    Pass pass{.instructions = 3};
    for (const Summary& term : nest_.terms) add_summary(term, points_, spans_, pass);
    if (nest_.axes.size() == nest_.parallel_axes) return pass;
    pass.instructions += points_along(~AxisSet{0}, points_) *
                         (merge_instructions(nest_.source.stage) + (has_tail_ ? 1 : 0));
    if (!nest_.is_scan()) return pass;
    add_access(nest_.result_access, points_, spans_, pass);
    if (grid_.combining_threads > 1) {
      pass.instructions += 4 * real(grid_.combining_threads * grid_.results);
      pass.waits += 2 * prices_.barrier_latency;
    }
    return pass;
  }

  Pass shared_step() const {
    const size_t reduced = nest_.parallel_axes;
    Pass pass{.instructions = 6 + real(grid_.results) * points_[reduced]};
    for (const size_t factor : {0, 1}) {
      const SharedTile& tile = grid_.tiles[factor];
      const size_t along = tile.transposes ? reduced : *tile.axis;
      const double run = real(tile.run);
      const double pieces =
          std::ceil(spans_[reduced] * real(tile.width) / run / real(grid_.threads));
      Extents lanes = ones_;
      Extents spacing = ones_;
      lanes[along] = std::min(warp_, spans_[along] / run);
      spacing[along] = run;
      if (tile.axis) lanes[tile.transposes ? *tile.axis : reduced] = warp_ / lanes[along];
      for (const FlatAccess& read : nest_.terms[factor].reads) {
        pass.instructions += pieces * (2 + read.divisions + (read.is_guarded ? 6 + run : 0) +
                                       (has_tail_ ? 3 + run : 0));
        pass.wavefronts += pieces * pieces_touched(read, lanes, spacing, line_bytes);
        pass.bytes += sector_bytes * pieces_touched(read, spans_, ones_, sector_bytes);
        pass.live_values += pieces * (run + (read.divisions > 0 ? 4 : 2));
      }
      for (const Work& work : nest_.terms[factor].work)
        pass.instructions += pieces * run * work.instructions;
      const double conflicts = tile.transposes ? std::max(1.0, spans_[reduced] / 8) : 1;
      pass.instructions += pieces * (tile.transposes ? run : 1);
      pass.wavefronts += pieces * run * words_ * conflicts;

      const double points = tile.axis ? points_[*tile.axis] : 1;
      const double vector = std::min(tile.axis ? runs_[*tile.axis] : 1, 4 / words_);
      const double distinct = (tile.axis ? lanes_[*tile.axis] : 1) * lanes_[reduced];
      const double reads = points_[reduced] * points / vector;
      pass.instructions += reads;
      pass.wavefronts +=
          reads * std::max(vector * words_ / 2, std::ceil(distinct * vector * words_ / 32));
      pass.live_values += 2 * points;
    }
    const double hidden =
        grid_.shared_buffers == 2 ? prices_.lone_warp_instruction * pass.instructions : 0;
    pass.waits = std::max(prices_.load_latency - hidden, 0.0) +
                 prices_.barrier_latency * real(3 - grid_.shared_buffers);
    return pass;
  }

  /// Combining across threads, the epilogue and the stores.
  Pass ending() const {
    Pass pass;
    if (nest_.is_scan()) return pass;
    Extents points = points_;
    Extents spans = spans_;
    for (size_t axis = nest_.parallel_axes; axis < points.size(); ++axis)
      points[axis] = spans[axis] = 1;
    if (!grid_.split_axis) add_summary(nest_.epilogue_summary, points, spans, pass);
    const double waits = pass.waits;  // Nothing waits for a store.
    add_access(nest_.result_access, points, spans, pass);
    pass.waits = waits + (grid_.shared_buffers == 2 ? prices_.load_latency : 0);
    pass.live_values = 0;
    const Stage& stage = nest_.source.stage;
    const double merging = stage.combiner == Combiner::tuple ? merge_instructions(stage) : 2;
    const double shuffles = std::log2(real(grid_.shuffling_threads()));
    pass.instructions += merging * shuffles * real(grid_.results);
    pass.waits += shuffles * prices_.barrier_latency / 2;
    for (double left = real(grid_.combining_threads / grid_.shuffling_threads()); left > 1;
         left /= 16) {
      const double reads = real(grid_.results) * std::min(left, 16.0);
      pass.instructions +=
          real(grid_.results) +
          reads * merging / std::max(1.0, std::min(left, real(grid_.threads) / warp_));
      pass.waits += prices_.barrier_latency + 4 * reads;
    }
    return pass;
  }

  const Grid& grid_;
  const GpuPrices& prices_;
  const FusedNest& nest_;
  const std::set<std::string>& in_shared_;
  Extents ones_;
  Extents lanes_;  ///< Of one warp.
  Extents points_, spans_, runs_;
  double words_;  ///< Registers for each value.
  double warp_ = 1;
  bool has_tail_ = false;
  double blocks_ = 1;
  double repeats_ = 1;  ///< Of the loops over results.
  double steps_ = 1;    ///< Of the loops over values.
  double registers_ = 0;
  Pass total_;
};

/// The launch that ends a split reduction.
double combining_cycles(const Grid& grid, const Gpu& gpu, const GpuPrices& prices) {
  const FusedNest& nest = *grid.nest;
  const double parts =
      real(ceil_div(nest.extents[*grid.split_axis], grid.axes[*grid.split_axis].block_step));
  double bytes = real(grid.attention ? accumulator_bytes(nest.source.stage)
                                     : nest.result_access.element_bytes) *
                 (parts + 1);
  for (size_t axis = 0; axis < nest.parallel_axes; ++axis) bytes *= real(nest.extents[axis]);
  return prices.launch + prices.load_latency * (1 + std::min(parts, 32.0) / 4) +
         bytes / (prices.memory_bytes * gpu.units);
}

/// What the nest must bring from memory, or leave there.
double memory_bytes_of(const Fuser& fuser, const Grid& grid, const NestCost& cost,
                       const Target& target, bool cold_constants) {
  const Structure& structure = fuser.structure();
  const Nest& nest = structure.nests[structure.find_producer(grid.nest->source.tensor).value()];
  std::set<std::string> tensors{nest.tensor};
  for (const Expr& access : nest.loads()) tensors.insert(access->name);
  if (const std::optional<FusedAttention>& attention = grid.nest->attention) {
    for (const Expr& access : attention->scores.loads()) tensors.insert(access->name);
    tensors.erase(attention->scores.tensor);
  }
  double constant = 0;
  double all = 0;
  for (const std::string& tensor : tensors) {
    const TensorType type = structure.kernel.type_of(tensor);
    double bytes = real(byte_size(type.dtype));
    for (const Expr& extent : type.shape) bytes *= real(planned_extent(extent, fuser.sizes()));
    all += bytes;
    constant += structure.constants.contains(tensor) ? bytes : 0;
  }
  if (all <= real(target.l2_bytes) / 2) return cold_constants ? constant : 0;
  // The cache keeps some of what one wave of blocks has read for the next.
  return std::max(all, cost.wave_bytes * (1 - real(target.l2_bytes) / 2 / all));
}

/// Shares and logarithms, so that what the tuner learns on one task carries over to others.
void add_features(const LaunchCost& cost, double all_cycles, const Gpu& gpu,
                  std::vector<float>& features) {
  static const Grid none{.axes = {{}}};
  const Grid& grid = cost.costliest != nullptr ? *cost.costliest : none;
  const size_t parallel = grid.nest ? grid.nest->parallel_axes : 0;
  const AxisLoops columns = parallel > 0 ? grid.axes[parallel - 1] : AxisLoops{};
  const AxisLoops values = grid.axes.size() > parallel ? grid.axes.back() : AxisLoops{};
  const auto inner =
      std::ranges::find(grid.inner.rbegin(), grid.inner.rend(), true, &InnerLoop::is_threads);
  for (const double share : {cost.cycles, cost.issuing, cost.loading, cost.multiplying,
                             cost.waiting, cost.fetching, cost.combining})
    features.push_back(static_cast<float>(share / all_cycles));
  for (const double count :
       {cost.blocks / gpu.units, cost.threads, cost.resident, cost.resident * cost.threads,
        cost.registers, cost.shared_bytes, cost.steps, cost.total.instructions,
        cost.total.wavefronts, cost.total.bytes, real(grid.results), real(grid.combining_threads),
        real(grid.shared_buffers), real(columns.span), real(columns.points), real(values.span),
        real(values.points), inner == grid.inner.rend() ? 0 : real(inner->count),
        grid.nest ? real(std::ssize(grid.nest->packed)) : 0})
    features.push_back(static_cast<float>(std::log2(1 + count)));
  for (const size_t factor : {0, 1}) {
    const SharedTile tile = grid.tiles.empty() ? SharedTile{} : grid.tiles[factor];
    features.push_back(static_cast<float>(tile.transposes ? -tile.run : tile.run));
  }
  MatrixTiling matrix = grid.matrix.value_or(MatrixTiling{});
  if (const std::optional<AttentionTiling>& tiling = grid.attention)
    matrix = {.block = {tiling->rows}, .piece = {tiling->piece, tiling->columns / tiling->lanes}};
  for (const int64_t count : {matrix.block[0], matrix.piece[0], matrix.piece[1], matrix.band,
                              int64_t{matrix.copies_in_bulk} + int64_t{matrix.is_persistent}})
    features.push_back(static_cast<float>(std::log2(1 + real(count))));
}

}  // namespace

Estimate estimate_grids(const Fuser& fuser, const std::vector<Grid>& grids, const Target& target,
                        bool cold_constants) {
  const Gpu& gpu = *target.gpu;
  const GpuPrices prices = prices_of(gpu);
  std::vector<LaunchCost> launches(1);
  std::set<std::string> in_shared;
  double cycles = 1;
  double most_instructions = 0;
  for (const Grid& grid : grids) {
    if (grid.is_scores) continue;
    if (grid.kept_elements > 0) in_shared.insert(grid.nest->source.tensor);
    const NestCost model = grid.matrix      ? matrix_cost(grid, gpu, prices)
                           : grid.attention ? attention_cost(grid, fuser.sizes(), gpu, prices)
                                            : NestModel(grid, gpu, prices, in_shared).cost();
    LaunchCost& cost = launches.back();
    if (cost.costliest == nullptr || model.total.instructions > most_instructions)
      std::tie(cost.costliest, most_instructions, cost.steps) =
          std::tuple(&grid, model.total.instructions, model.steps);
    cost.total.add(model.total, 1);
    cost.total.waits += grid.joins_next ? prices.barrier_latency : 0;
    cost.blocks = model.blocks;
    cost.threads = std::max(cost.threads, real(grid.threads));
    cost.registers = std::max(cost.registers, model.registers);
    cost.shared_bytes += real(grid.shared_bytes);
    cost.memory_bytes =
        std::max(cost.memory_bytes, memory_bytes_of(fuser, grid, model, target, cold_constants));
    if (grid.joins_next) continue;
    if (grid.split_axis) cost.combining = combining_cycles(grid, gpu, prices);
    price(cost, gpu, prices);
    cycles += cost.cycles;
    launches.emplace_back();
  }
  Estimate estimate{cycles / prices.cycles_per_second, {static_cast<float>(launches.size() - 1)}};
  std::ranges::stable_sort(launches, std::greater(), &LaunchCost::cycles);
  launches.resize(2);
  for (const LaunchCost& cost : launches) add_features(cost, cycles, gpu, estimate.features);
  return estimate;
}

}  // namespace hone::gpu
