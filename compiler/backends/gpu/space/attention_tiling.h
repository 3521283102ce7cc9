#pragma once

#include "compiler/backends/gpu/space/fused_nest.h"

namespace hone::gpu {

/// How a block runs a `FusedAttention`. It keeps its queries, and takes the keys a step at a time.
struct AttentionTiling {
  const FusedAttention* attention = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t keys = 0;   ///< In a step.
  int64_t piece = 0;  ///< The rows of one warp, warpgroup or thread.
  int64_t lanes = 0;  ///< The neighbouring threads that share a row.
  int64_t stages = 0;

  /// That of the scores' sum, padded with zeros to whole instructions or vectors.
  int64_t depth() const;
  int64_t threads() const;
  int64_t thread_rows() const { return rows * lanes / threads(); }
  /// A thread's sums: its scores, and its results.
  int64_t scores() const { return thread_rows() * keys / lanes; }
  int64_t results() const { return thread_rows() * columns / lanes; }

  /// Whether the threads of a row can combine their values by shuffles.
  bool shuffles(const Gpu& gpu) const { return gpu.api == "cuda" && threads() % warp_threads == 0; }

  // With a matrix instruction, a ring of stages holds tiles of keys and values.
  SwizzledTile tile(FusedAttention::Operand operand) const;
  int64_t stage_bytes() const;
  /// `mma.sync` keeps the queries in registers, so their tile can share the last stage.
  int64_t query_offset() const;
  int64_t ring_bytes() const;

  // Without one, each tile is rows of `f32`. Those that are read down a column are padded.
  int64_t depth_pitch() const { return depth() % 8 == 0 ? depth() + 4 : depth(); }
  int64_t weight_pitch() const { return keys % 8 == 0 ? keys + 4 : keys; }

  int64_t shared_bytes(const Gpu& gpu) const;
};

inline constexpr int64_t longest_attention_tile = 256;
inline constexpr int64_t most_attention_sums = 192;

/// The shared memory that a block of attention may have.
inline int64_t attention_room(const Gpu& gpu) {
  return gpu.api == "cuda" ? gpu.shared_bytes : gpu.shared_limit();
}

/// Reads the tiling from the schedule of a nest with an `attention`. Throws `IllegalSchedule`.
AttentionTiling attention_tiling_of(const FusedNest& nest, const StageSchedule& schedule,
                                    const Gpu& gpu);

/// Where the schedule of attention's result has its scores computed: in its loop over the keys.
Location location_of_scores(const StageSchedule& result);

}  // namespace hone::gpu
