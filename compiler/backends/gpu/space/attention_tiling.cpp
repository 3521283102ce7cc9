#include "compiler/backends/gpu/space/attention_tiling.h"

#include <algorithm>
#include <bit>

#include "compiler/backends/gpu/space/matrix_tiling.h"
#include "compiler/kernel/polynomial.h"

namespace hone::gpu {

using enum FusedAttention::Operand;

int64_t AttentionTiling::depth() const {
  const int64_t unit = attention->row != nullptr ? 16 : 4;
  return ceil_div(attention->axes.back().extent->integer, unit) * unit;
}

int64_t AttentionTiling::threads() const {
  return rows / piece * (attention->row != nullptr ? attention->row->threads : lanes);
}

SwizzledTile AttentionTiling::tile(FusedAttention::Operand operand) const {
  const MatrixOperand& staged = attention->operands[operand];
  if (operand == query) return staged.tile(rows, attention->row->rows(), depth());
  return operand == key ? staged.tile(keys, keys, depth()) : staged.tile(columns, columns, keys);
}

int64_t AttentionTiling::stage_bytes() const { return tile(key).bytes() + tile(value).bytes(); }

int64_t AttentionTiling::query_offset() const {
  return (attention->row->is_wgmma() ? stages : stages - 1) * stage_bytes();
}

int64_t AttentionTiling::ring_bytes() const {
  return std::max(stages * stage_bytes(), query_offset() + tile(query).bytes());
}

int64_t AttentionTiling::shared_bytes(const Gpu& gpu) const {
  // Each of these few buffers may be rounded up to a whole vector.
  constexpr int64_t slack_words = 16;
  const int64_t votes = attention->bounds.empty() ? 0 : threads() + slack_words;
  if (attention->row != nullptr) return ring_bytes() + 4 * votes;
  const int64_t exchange = shuffles(gpu) ? 0 : rows * lanes + slack_words;
  return 4 * ((rows + keys) * depth_pitch() + keys * columns + rows * weight_pitch() + exchange +
              votes);
}

AttentionTiling attention_tiling_of(const FusedNest& nest, const StageSchedule& schedule,
                                    const Gpu& gpu) {
  using enum Loop::Role;
  const FusedAttention& attention = nest.attention.value();
  const MatrixInstruction* row = attention.row;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds)
      throw IllegalSchedule("`{}` cannot be one-pass attention: {}", schedule.stage, rule);
  };
  size_t loops = 0;
  const auto step = [&](size_t axis, Loop::Role role) {
    const int64_t found = step_of(schedule, nest.axes[axis], role);
    loops += found > 0 ? 1 : 0;
    return found;
  };
  const auto is_tile = [](int64_t length, int64_t unit) {
    return unit > 0 && length > 0 && length <= longest_attention_tile && length % unit == 0;
  };
  for (size_t axis = 0; axis < nest.parallel_axes; ++axis) {
    require(axis == attention.rows || axis == attention.columns || step(axis, block) == 1,
            "each axis but the queries and the columns needs a `block` loop with a step of 1");
  }
  step(attention.keys(), block);
  AttentionTiling tiling{.attention = &attention,
                         .rows = step(attention.rows, block),
                         .columns = step(attention.columns, block),
                         .keys = step(attention.keys(), serial),
                         .piece = step(attention.rows, row != nullptr ? warp : thread),
                         .lanes = 4,
                         .stages = schedule.shared_buffers};
  require(is_tile(tiling.rows, tiling.piece) && tiling.depth() <= longest_attention_tile,
          fmt::format("a block takes up to {0} queries in equal pieces, each of a depth up to {0}",
                      longest_attention_tile));
  if (row != nullptr) {
    require(row->is_trusted_on(gpu),
            fmt::format("this GPU has no `{}`, or it has failed its check", row->name));
    require(
        tiling.piece % row->rows() == 0 && is_tile(tiling.keys, 16) && is_tile(tiling.columns, 16),
        fmt::format("the `warp` loop takes a multiple of {} queries, and the keys and columns "
                    "come in multiples of 16 up to {}",
                    row->rows(), longest_attention_tile));
    require(row->has_registers(tiling.threads(), std::max(tiling.keys, tiling.columns)),
            "so many threads lack the registers for such tiles");
    require(tiling.stages >= 2 && tiling.stages <= most_pipeline_stages,
            fmt::format("it needs from `shared 2` to `shared {}`", most_pipeline_stages));
  } else {
    const int64_t thread_columns = step(attention.columns, thread);
    require(is_tile(tiling.columns, thread_columns), "it needs a `thread` loop over the columns");
    tiling.lanes = tiling.columns / thread_columns;
    require(std::has_single_bit(static_cast<uint64_t>(tiling.lanes)) &&
                tiling.lanes <= warp_threads &&
                is_tile(tiling.keys, std::max<int64_t>(tiling.lanes, 4)),
            "a power of two of threads, up to 32, share the columns, and a step's keys are a "
            "multiple of that and of 4");
    require(tiling.stages == 1, "without `using`, it needs `shared 1`");
  }
  require(loops == schedule.loops.size() && !schedule.copies_in_bulk && !schedule.is_persistent &&
              schedule.band == 1,
          "it has no other loops, and no `bulk`, `persistent` or `band`");
  require(tiling.scores() + tiling.results() <= most_attention_sums,
          fmt::format("a thread holds at most {} scores and results", most_attention_sums));
  return tiling;
}

Location location_of_scores(const StageSchedule& result) {
  const auto keys = std::ranges::find(result.loops, Loop::Role::serial, &Loop::role);
  return {result.stage, keys - result.loops.begin() + 1};
}

}  // namespace hone::gpu
