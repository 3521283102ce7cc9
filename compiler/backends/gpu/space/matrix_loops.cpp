#include "compiler/backends/gpu/space/knobs.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/schedulers.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/math/arithmetic.h"

//     block i/128, block j/256, r/64, warp i/64, warp j/256 using wgmma_f16 shared 4 bulk band 16
namespace hone::gpu {
namespace {

using enum Loop::Role;

enum class Copier : uint8_t { threads, engine, persistent_engine };

struct MatrixScheduler {
  Fuser* fuser;
  const Nest* nest;
  const MatrixInstruction* row;
  Gpu gpu;
  std::string batch;
  std::array<std::string, 2> sides;
  int64_t value_count = 1;
  Knob<Pair> block_tile, groups;
  Knob<int64_t> depth, stages, parts, band;
  Knob<Copier> copier;
  Knob<std::string> order;
  Knob<std::vector<Pack>> packs;

  /// A group's piece of the tile: as near to the groups that were asked for as the limits allow.
  Pair piece_of(Pair& tile, const Pair& wanted) const {
    const Pair unit{row->rows(), 16};
    const int64_t most_groups =
        std::min(gpu.block_threads - warp_threads, int64_t{512}) / row->threads;
    const auto larger = [&](const Pair& pair) -> size_t {
      return pair[0] > unit[0] && (pair[0] >= pair[1] || pair[1] == unit[1]) ? 0 : 1;
    };
    Pair piece{std::max(tile[0] / wanted[0], unit[0]), std::max(tile[1] / wanted[1], unit[1])};
    while (piece[0] * piece[1] > most_matrix_sums * row->threads) piece[larger(piece)] /= 2;
    while (tile[0] / piece[0] * (tile[1] / piece[1]) > most_groups)
      tile[tile[0] > piece[0] ? 0 : 1] /= 2;
    return piece;
  }

  StageSchedule loops_for(const Pair& tile, const Pair& piece, int64_t step,
                          const Selection& selection) const {
    StageSchedule schedule{.stage = nest->stage.name,
                           .instruction = std::string(row->name),
                           .packs = packs(selection),
                           .band = band(selection)};
    const std::string& values = order(selection);
    const int64_t part = ceil_div(ceil_div(value_count, parts(selection)), step) * step;
    // More stages than steps would hold nothing.
    schedule.shared_buffers = std::min(stages(selection), part / step + 1);
    std::vector<Loop>& loops = schedule.loops;
    if (!batch.empty()) loops.push_back({batch, 1, block});
    for (const size_t side : {0, 1}) loops.push_back({sides[side], tile[side], block});
    if (part < value_count) loops.push_back({values, part, block});
    loops.push_back({values, step});
    for (const size_t side : {0, 1}) loops.push_back({sides[side], piece[side], warp});
    const auto& [left, right] = fuser->fuse(*nest, schedule)->matrix.value().operands;
    schedule.copies_in_bulk = copier(selection) != Copier::threads && left.bulk && right.bulk;
    schedule.is_persistent =
        schedule.copies_in_bulk && copier(selection) == Copier::persistent_engine;
    if (schedule.is_persistent) schedule.shared_buffers = stages(selection);
    return schedule;
  }

  std::vector<StageSchedule> operator()(const Selection& selection) const {
    Pair tile = block_tile(selection);
    const Pair piece = piece_of(tile, groups(selection));
    // Stages go first if shared memory is short, and then their depth.
    for (int64_t step = depth(selection);; step /= 2) {
      StageSchedule schedule = loops_for(tile, piece, step, selection);
      MatrixTiling tiling = matrix_tiling_of(*fuser->fuse(*nest, schedule), schedule, gpu);
      while (tiling.stages > 2 && tiling.shared_bytes() > gpu.shared_bytes) --tiling.stages;
      schedule.shared_buffers = tiling.stages;
      if (tiling.shared_bytes() <= gpu.shared_bytes) return {schedule};
    }
  }
};

}  // namespace

const MatrixInstruction* instruction_for(const Nest& nest, const Gpu& gpu,
                                         ProductPrecision precision, bool is_wgmma) {
  // Two stages of the largest tile at the least depth, and a warpgroup with a producer.
  constexpr int64_t least_shared_bytes = 40 << 10;
  constexpr int64_t least_threads = 5 * warp_threads;
  if (!is_matrix_product(nest) || gpu.shared_bytes < least_shared_bytes ||
      gpu.block_threads < least_threads)
    return nullptr;
  const Expr& value = nest.stage.value;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.is_wgmma() == is_wgmma && row.is_trusted_on(gpu) && row.precision <= precision &&
        register_type(value->dtype) == row.sum_type && as_operand(value[0], row) &&
        as_operand(value[1], row))
      return &row;
  }
  return nullptr;
}

Scheduler matrix_scheduler(Fuser& fuser, const Nest& nest, const MatrixInstruction& row,
                           const Gpu& gpu, ChoiceList& list) {
  const std::string& name = nest.stage.name;
  const auto [batch, sides] = matrices_of(nest);
  MatrixScheduler made{&fuser,
                       &nest,
                       &row,
                       gpu,
                       joined(batch),
                       {joined(sides[0]), joined(sides[1])},
                       planned_count(long_axes_of(nest).combined, fuser.sizes())};
  const Pair most{std::max(covering(planned_count(sides[0], fuser.sizes())), row.rows()),
                  std::max<int64_t>(covering(planned_count(sides[1], fuser.sizes())), 16)};
  if (row.is_wgmma()) {
    made.block_tile = add_pairs(list, name + " block tile",
                                {{64, 16},
                                 {64, 32},
                                 {64, 64},
                                 {128, 32},
                                 {64, 128},
                                 {128, 64},
                                 {64, 256},
                                 {128, 128},
                                 {256, 64},
                                 {128, 256},
                                 {256, 128}},
                                most, {{{128, 256}, {64, 64}}});
    made.groups = add_pairs(list, name + " warpgroups", {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}},
                            {4, 2}, {{{2, 1}, {1, 1}}});
    made.copier = list.add_named<Copier>(name + " copies",
                                         {{"by threads", Copier::threads},
                                          {"bulk", Copier::engine},
                                          {"bulk, persistent", Copier::persistent_engine}},
                                         {2, 1});
  } else {
    made.block_tile = add_pairs(list, name + " block tile",
                                {{16, 32},
                                 {16, 64},
                                 {32, 32},
                                 {16, 128},
                                 {32, 64},
                                 {64, 32},
                                 {32, 128},
                                 {64, 64},
                                 {128, 32},
                                 {64, 128},
                                 {128, 64},
                                 {64, 256},
                                 {128, 128},
                                 {256, 64},
                                 {128, 256},
                                 {256, 128}},
                                most, {{{128, 128}, {64, 64}}});
    made.groups = add_pairs(list, name + " warps",
                            {{1, 2}, {2, 1}, {1, 4}, {2, 2}, {4, 1}, {2, 4}, {4, 2}, {4, 4}},
                            {4, 4}, {{{2, 2}, {2, 2}}});
  }
  const int64_t unit = 32 / row.element_bytes();
  made.order = add_reduction_order(list, nest, fuser.sizes());
  made.depth = add_counts(list, name + " depth", {unit, 2 * unit, 4 * unit, 8 * unit},
                          covering(made.value_count), 4 * unit, 4 * unit);
  made.stages = add_counts(list, name + " stages", {2, 3, 4, 5}, gpu.capability < 80 ? 2 : 5, 4, 3);
  made.parts =
      add_counts(list, name + " parts", {1, 2, 3, 4, 6, 8, 12, 16, 32},
                 std::min(made.value_count / (8 * unit), most_parts(nest, fuser.sizes())), 1, 1);
  made.band = add_counts(list, name + " band", {1, 4, 8, 16}, most[0] / 64, 8, 1);
  made.packs = add_packs(list, fuser.structure(), nest);
  return made;
}

}  // namespace hone::gpu
