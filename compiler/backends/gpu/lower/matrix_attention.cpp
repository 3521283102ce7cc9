#include <algorithm>

#include "compiler/backends/gpu/lower/fragments.h"
#include "compiler/backends/gpu/lower/lower_attention.h"
#include "compiler/backends/gpu/lower/softmax_rows.h"
#include "compiler/backends/gpu/lower/tile_copy.h"
#include "compiler/kernel/vector_expr.h"

// A warp has whole rows, so its scores and weights never leave its registers: the sums of two
// neighbouring groups of 8 keys lie just as a left operand of 16 does.
//
//     copy the queries, and the first steps' keys and values
//     for step:  await this step's copies;  barrier;  start a later step's copies
//                scores = queries * keys;  weigh;  results += weights * values
namespace hone::gpu {
namespace {

using enum FusedAttention::Operand;

class MatrixAttention {
 public:
  MatrixAttention(const Grid& grid, const Gpu& gpu, Launching& launch)
      : tiling_(grid.attention.value()),
        attention_(*tiling_.attention),
        row_(*attention_.row),
        use_{row_, {row_.operand_types[0], row_.operand_types[0]}},
        gpu_(gpu),
        launch_(launch),
        builder_(launch.builder),
        assembler_(builder_),
        ring_(add_ring(grid.nest->source.stage.name + ".ring")),
        first_row_(launch.thread / row_.threads * tiling_.piece),
        steps_(grid, gpu, launch),
        results_(builder_, row_, tiling_.piece, tiling_.columns),
        softmax_(grid, gpu, launch, steps_,
                 patches_of(results_, attention_.columns, steps_.corner())) {
    for (const FusedAttention::Operand operand : {query, key, value}) {
      copies_.emplace_back(attention_.operands[operand], tiling_.tile(operand), attention_.axes,
                           gpu, launch);
    }
    is_asynchronous_ = std::ranges::any_of(copies_, &TileCopy::is_asynchronous);
  }

  void run(const std::string& parts) {
    builder_.branch(less(0, steps_.count()), [&] { sum(); });
    softmax_.store(parts);
  }

 private:
  Expr add_ring(const std::string& name) {
    launch_.shared.push_back({name, Buffer::Scope::shared, DType::u8, tiling_.ring_bytes(),
                              std::nullopt, tile_alignment});
    return builder_.bind(shared_address(name));
  }

  std::vector<Patch> patches_of(const Sums& sums, size_t axis,
                                const std::vector<Expr>& corner) const {
    std::vector<Patch> patches;
    sums.for_each_part(
        launch_, {attention_.axes[attention_.rows], attention_.axes[axis]},
        {corner[attention_.rows] + first_row_, corner[axis]},
        [&](Positions rows, Positions columns, std::vector<Expr> registers) {
          patches.push_back({std::move(rows), std::move(columns), std::move(registers)});
        });
    return patches;
  }

  /// The queries' tile lies in no stage of its own, so for those `stage` is the ring.
  StagedTile staged(FusedAttention::Operand operand, const Expr& stage) {
    const std::array offsets{tiling_.query_offset(), int64_t{0}, tiling_.tile(key).bytes()};
    return {tiling_.tile(operand), attention_.operands[operand].is_transposed,
            builder_.bind(stage + u32(offsets[operand]))};
  }

  void sum() {
    const int64_t ahead = tiling_.stages - 1;
    const Expr reading = builder_.new_register(ring_);
    writing_ = builder_.new_register(ring_);
    copies_[query].start(steps_.corner(), staged(query, ring_).start);
    copies_[query].finish();
    builder_.loop("fill", ahead, [&](const Expr& step) {
      start_copies(step);
      copies_[key].finish();
      copies_[value].finish();
    });
    load_queries();
    builder_.loop("step", steps_.count(), [&](const Expr& step) {
      await_stage();
      const Expr stage = advance(reading);
      start_copies(step + ahead);
      const Sums scores(builder_, row_, tiling_.piece, tiling_.keys);
      multiply_keys(scores, staged(key, stage));
      copies_[key].finish();
      const std::vector<Expr> corner = steps_.corner_at(step);
      softmax_.weigh(patches_of(scores, attention_.keys(), corner), corner);
      multiply_values(scores, staged(value, stage));
      copies_[value].finish();
    });
    if (is_asynchronous_) assembler_.await_copies(0);
  }

  Expr advance(const Expr& cursor) {
    return advance_stage(builder_, cursor, ring_, tiling_.stages, tiling_.stage_bytes());
  }

  /// Past the last step, the copies fill a stage that nothing reads.
  void start_copies(const Expr& step) {
    const Expr stage = advance(writing_);
    for (const FusedAttention::Operand operand : {key, value})
      copies_[operand].start(steps_.corner_at(step), staged(operand, stage).start);
    if (is_asynchronous_) assembler_.commit_copies();
  }

  /// Shows the oldest stage to all threads, and shows that all have finished with the one before.
  void await_stage() {
    if (is_asynchronous_) assembler_.await_copies(tiling_.stages - 2);
    if (row_.is_wgmma()) assembler_.fence_for_async_readers();
    builder_.add({Barrier{}});
  }

  /// `wgmma` reads them from shared memory in each step.
  void load_queries() {
    if (row_.is_wgmma()) {
      // A descriptor lies in registers that a warp has only one of.
      group_row_ =
          assembler_.first_lanes(builder_.bind(cast(DType::u32, builder_.simplify(first_row_))));
      return;
    }
    await_stage();
    queries_.resize(tiling_.depth() / 16);
    for (int64_t step = 0; step < std::ssize(queries_); ++step) {
      for (int64_t row = 0; row < tiling_.piece; row += 16) {
        queries_[step].push_back(
            load_fragment(launch_, staged(query, ring_), true, first_row_ + row, step));
      }
    }
  }

  /// Adds the products of one left operand for each 16 rows with `columns` of a tile.
  void multiply_by_warp(const Sums& sums, int64_t columns, const std::vector<Words>& lefts,
                        const StagedTile& tile, int64_t step) {
    for (int64_t column = 0; column < columns; column += 16) {
      const Words right = load_fragment(launch_, tile, false, column, step);
      for (int64_t row = 0; row < tiling_.piece; row += 16) {
        assembler_.multiply(use_, sums.at(row, column, 8), lefts[row / 16],
                            std::span(right).first<2>());
        assembler_.multiply(use_, sums.at(row, column + 8, 8), lefts[row / 16],
                            std::span(right).last<2>());
      }
    }
  }

  void multiply_keys(const Sums& scores, const StagedTile& keys) {
    const int64_t steps = tiling_.depth() / 16;
    if (!row_.is_wgmma()) {
      for (int64_t step = 0; step < steps; ++step)
        multiply_by_warp(scores, tiling_.keys, queries_[step], keys, step);
      return;
    }
    const StagedTile queries = staged(query, ring_);
    run_products(scores, steps, [&](int64_t row, int64_t step) {
      assembler_.start_product(use_, scores.at(row, 0, tiling_.keys),
                               {describe_fragment(builder_, queries, group_row_, row, step),
                                describe_fragment(builder_, keys, u32(0), 0, step)},
                               {queries.is_transposed, keys.is_transposed});
    });
  }

  void multiply_values(const Sums& weights, const StagedTile& values) {
    std::vector<std::vector<Words>> lefts(tiling_.keys / 16);
    for (int64_t step = 0; step < std::ssize(lefts); ++step) {
      for (int64_t row = 0; row < tiling_.piece; row += row_.rows()) {
        const std::span<const Expr> part = weights.at(row, 16 * step, 16);
        Words& words = lefts[step].emplace_back();
        for (size_t i = 0; i < words.size(); ++i)
          words[i] = assembler_.pack(use_.types[0], part[2 * i], part[2 * i + 1], gpu_);
      }
      if (!row_.is_wgmma()) multiply_by_warp(results_, tiling_.columns, lefts[step], values, step);
    }
    if (!row_.is_wgmma()) return;
    run_products(results_, std::ssize(lefts), [&](int64_t row, int64_t step) {
      assembler_.start_product(
          use_, results_.at(row, 0, tiling_.columns), lefts[step][row / row_.rows()],
          describe_fragment(builder_, values, u32(0), 0, step), values.is_transposed);
    });
  }

  /// Has `start` emit a `wgmma` for each 64 rows in each step, and waits for them all.
  void run_products(const Sums& sums, int64_t steps,
                    const std::function<void(int64_t row, int64_t step)>& start) {
    assembler_.begin_products(sums.all());
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t row = 0; row < tiling_.piece; row += row_.rows()) start(row, step);
    }
    assembler_.commit_products();
    assembler_.await_products(0, sums.all());
  }

  const AttentionTiling& tiling_;
  const FusedAttention& attention_;
  const MatrixInstruction& row_;
  MatrixUse use_;
  const Gpu& gpu_;
  Launching& launch_;
  LoopBuilder& builder_;
  Assembler assembler_;
  Expr ring_;
  Expr first_row_;  ///< Of the warp or warpgroup, within the block.
  KeySteps steps_;
  Sums results_;
  SoftmaxRows softmax_;
  std::vector<TileCopy> copies_;
  bool is_asynchronous_ = false;
  Expr writing_;                             ///< A register: the next stage to fill.
  Expr group_row_;                           ///< `first_row_`, for descriptors.
  std::vector<std::vector<Words>> queries_;  ///< By 16 of the depth, and then by 16 rows.
};

}  // namespace

void lower_matrix_attention(const Grid& grid, const Gpu& gpu, Launching& launch,
                            const std::string& parts) {
  MatrixAttention(grid, gpu, launch).run(parts);
}

}  // namespace hone::gpu
