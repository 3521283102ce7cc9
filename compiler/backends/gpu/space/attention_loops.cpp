#include "compiler/backends/gpu/space/knobs.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/schedulers.h"
#include "compiler/kernel/polynomial.h"

//     stage scores at y:4
//     stage y loops block h/1, block i/128, block d/64, r/64, warp i/32 using mma_f16 shared 2
//     stage y loops block h/1, block i/64, block d/64, r/32, thread i/4, thread d/8 shared 1
namespace hone::gpu {
namespace {

using enum Loop::Role;

struct AttentionScheduler {
  std::string stage;
  const MatrixInstruction* row;
  Gpu gpu;
  std::string batch, rows, columns, keys;
  int64_t column_count = 1;
  int64_t key_count = 1;
  std::shared_ptr<const FusedNest> nest;
  Knob<int64_t> block_rows, piece, step, lanes, stages, parts;

  /// Wider values are cut into equal tiles, whose blocks each compute the scores.
  int64_t columns_for(int64_t unit) const {
    constexpr int64_t widest = 128;
    return ceil_div(ceil_div(column_count, ceil_div(column_count, widest)), unit) * unit;
  }

  /// Shrinks the tiling until a block's threads, registers and shared memory can hold it.
  AttentionTiling fit(AttentionTiling t) const {
    const int64_t least_piece = row != nullptr ? row->rows() : 1;
    const int64_t least_keys = row != nullptr ? 16 : t.lanes;
    t.keys = std::max(t.keys, least_keys);
    t.piece = std::min(t.piece, t.rows);
    while (t.scores() + t.results() > most_attention_sums)
      (t.piece > least_piece ? t.piece : t.keys) /= 2;
    while (t.threads() > std::min(gpu.block_threads, 256)) t.rows /= 2;
    while (t.shared_bytes(gpu) > attention_room(gpu)) {
      if (t.stages > 2) {
        --t.stages;
      } else if (t.keys > least_keys && (2 * t.keys >= t.rows || t.rows == least_piece)) {
        t.keys /= 2;
      } else {
        t.rows /= 2;
        t.piece = std::min(t.piece, t.rows);
      }
    }
    return t;
  }

  StageSchedule loops_for(const AttentionTiling& t, int64_t part_count) const {
    StageSchedule schedule{.stage = stage,
                           .instruction = std::string(row != nullptr ? row->name : ""),
                           .shared_buffers = t.stages};
    std::vector<Loop>& loops = schedule.loops;
    if (!batch.empty()) loops.push_back({batch, 1, block});
    loops.push_back({rows, t.rows, block});
    loops.push_back({columns, t.columns, block});
    const int64_t part = ceil_div(ceil_div(key_count, part_count), t.keys) * t.keys;
    if (part < key_count) loops.push_back({keys, part, block});
    loops.push_back({keys, t.keys});
    loops.push_back({rows, t.piece, row != nullptr ? warp : thread});
    if (row == nullptr) loops.push_back({columns, t.columns / t.lanes, thread});
    return schedule;
  }

  std::vector<StageSchedule> operator()(const Selection& selection) const {
    const FusedAttention& attention = nest->attention.value();
    const int64_t sharing = lanes(selection);
    const AttentionTiling tiling =
        fit({&attention, block_rows(selection), columns_for(row != nullptr ? 16 : sharing),
             step(selection), piece(selection), sharing, stages(selection)});
    const StageSchedule result = loops_for(tiling, parts(selection));
    return {{.stage = attention.scores.stage.name, .location = location_of_scores(result)}, result};
  }
};

/// The longest of the axes, if it fills a tile. A bound on the keys is affine only in one axis.
/// Otherwise all of them, so that the few queries of heads that share their keys share a block.
std::vector<Axis> tiled_rows(const Attention& attention, const Bindings& sizes) {
  const auto length = [&](const Axis& axis) { return planned_extent(axis.extent, sizes); };
  const Axis longest = std::ranges::max(attention.rows, {}, length);
  return length(longest) >= 64 ? std::vector{longest} : attention.rows;
}

}  // namespace

bool can_tile(const Attention& attention, const Bindings& sizes, const Gpu& gpu) {
  // The least tiles of the greatest depth, and a warpgroup.
  constexpr int64_t least_shared_bytes = 32 << 10;
  return planned_count(attention.rows, sizes) > 1 &&
         planned_count(attention.depth) <= longest_attention_tile &&
         attention_room(gpu) >= least_shared_bytes && gpu.block_threads >= 4 * warp_threads;
}

const MatrixInstruction* instruction_for(const Attention& attention, const Gpu& gpu,
                                         bool is_wgmma) {
  // A warpgroup's queries, and two stages of the least tiles.
  const int64_t least_shared_bytes = (is_wgmma ? 64 : 40) << 10;
  if (attention_room(gpu) < least_shared_bytes) return nullptr;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.is_wgmma() == is_wgmma && row.is_trusted_on(gpu) && attention.suits(row)) return &row;
  }
  return nullptr;
}

Scheduler attention_scheduler(Fuser& fuser, const Nest& nest, const Attention& attention,
                              const MatrixInstruction* row, const Gpu& gpu, ChoiceList& list) {
  const std::string& name = nest.stage.name;
  const Bindings& sizes = fuser.sizes();
  const std::vector<Axis> rows = tiled_rows(attention, sizes);
  std::vector<Axis> batch = long_axes_of(nest).parallel;
  std::erase_if(batch, [&](const Axis& axis) {
    return std::ranges::count(rows, axis) + std::ranges::count(attention.columns, axis) > 0;
  });
  AttentionScheduler made{name,
                          row,
                          gpu,
                          joined(batch),
                          joined(rows),
                          joined(attention.columns),
                          joined(nest.stage.inner_axes),
                          planned_count(attention.columns, sizes),
                          planned_count(nest.stage.inner_axes, sizes)};
  // Only the names in the loops decide how a nest is fused.
  made.nest = fuser.fuse(nest, made.loops_for({nullptr, 64, 64, 64, 64, 4, 2}, 1));
  const auto add = [&](const char* what, std::vector<int64_t> counts, int64_t most, int64_t large,
                       int64_t small) {
    return add_counts(list, name + " " + what, std::move(counts), most, large, small);
  };
  const int64_t most_rows = covering(planned_count(rows, sizes));
  const int64_t most_keys = covering(made.key_count);
  if (row != nullptr) {
    const int64_t unit = row->rows();
    made.block_rows = add("queries", {unit, 2 * unit, 4 * unit, 8 * unit, 16 * unit},
                          std::min(most_rows, longest_attention_tile), 128, 64);
    made.piece = add("queries of a warp", {unit, 2 * unit}, most_rows, 32, 16);
    made.step = add("keys", {16, 32, 64, 128}, most_keys, 64, 32);
    made.lanes = Knob<int64_t>(4);
    made.stages = add("stages", {2, 3, 4}, gpu.capability < 80 ? 2 : 4, 2, 3);
  } else {
    made.block_rows = add("queries", {4, 8, 16, 32, 64, 128}, most_rows, 64, 16);
    made.piece = add("queries of a thread", {1, 2, 4, 8}, most_rows, 4, 2);
    made.step = add("keys", {16, 32, 64, 128}, most_keys, 64, 32);
    made.lanes = add("threads of a query", {4, 8, 16}, covering(made.column_count), 8, 16);
    made.stages = Knob<int64_t>(1);
  }
  // A few queries over a cache that may grow need more blocks as it does.
  const bool must_split =
      most_rows <= 16 && made.key_count >= 512 && !nest.stage.inner_axes[0].extent.as_integer();
  std::vector<int64_t> parts{1, 2, 4, 8, 16, 32};
  if (must_split) parts.erase(parts.begin());
  // Each part stores three accumulators.
  made.parts =
      add("parts", parts, std::min(made.key_count / 128, most_parts(nest, sizes) / 3), 1, 1);
  return made;
}

}  // namespace hone::gpu
