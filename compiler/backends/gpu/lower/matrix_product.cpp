#include "compiler/backends/gpu/lower/matrix_product.h"

#include <algorithm>

#include "compiler/backends/gpu/lower/matrix_tile.h"
#include "compiler/backends/gpu/lower/tile_copy.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/span.h"

// The operands pass through a ring of stages in shared memory, each with the tiles of one step.
namespace hone::gpu {
namespace {

class Pipeline {
 protected:
  Pipeline(const Grid& grid, Launching& launch, const std::string& parts)
      : grid_(grid),
        tiling_(grid.matrix.value()),
        launch_(launch),
        builder_(launch.builder),
        assembler_(builder_),
        parts_(parts),
        ring_(add_shared("ring", tiling_.stages * tiling_.stage_bytes(), tile_alignment)),
        group_(builder_.bind(
            cast(DType::u32, builder_.simplify(launch.thread / tiling_.row().threads)))) {
    // A descriptor lies in registers that a warp has only one of.
    if (tiling_.row().is_wgmma()) group_ = assembler_.first_lanes(group_);
  }

  /// Returns its address.
  Expr add_shared(const std::string& role, int64_t bytes, int64_t alignment) {
    const std::string name = grid_.nest->source.stage.name + "." + role;
    launch_.shared.push_back(
        {name, Buffer::Scope::shared, DType::u8, bytes, std::nullopt, alignment});
    return builder_.bind(shared_address(name));
  }

  Expr tile_offset(size_t side) const { return u32(side == 0 ? 0 : tiling_.tile(0).bytes()); }

  std::vector<Expr> corner_at(const TilePosition& position, const Expr& step) const {
    std::vector<Expr> corner = position.corner;
    corner.back() = corner.back() + step * tiling_.depth;
    return corner;
  }

  const Grid& grid_;
  const MatrixTiling& tiling_;
  Launching& launch_;
  LoopBuilder& builder_;
  Assembler assembler_;
  const std::string& parts_;
  Expr ring_;
  Expr group_;
};

/// The threads that multiply also copy, some steps ahead. One barrier in each step shows them this
/// step's tiles, and shows that all have finished with the stage that they refill.
///
///     for step:  await this step's copies;  barrier;  multiply;  start a later step's copies
class ThreadPipeline : Pipeline {
 public:
  ThreadPipeline(const Grid& grid, const Gpu& gpu, Launching& launch, const std::string& parts)
      : Pipeline(grid, launch, parts),
        position_(locate_tile(grid, launch.block, builder_)),
        ahead_(tiling_.stages - 1 - tiling_.steps_running()) {
    for (const size_t side : {0, 1})
      copies_.emplace_back(tiling_.product->operands[side], tiling_.tile(side), grid.nest->axes,
                           gpu, launch);
    is_asynchronous_ = std::ranges::any_of(copies_, &TileCopy::is_asynchronous);
  }

  void run() {
    MatrixTile tile(grid_, launch_, group_);
    builder_.branch(less(0, position_.steps), [&] { sum(tile); });
    tile.store(position_, parts_);
  }

 private:
  void sum(MatrixTile& tile) {
    const Expr reading = builder_.new_register(ring_);
    writing_ = builder_.new_register(ring_);
    builder_.loop("fill", ahead_, [&](const Expr& step) {
      start_copies(step);
      finish_copies();
    });
    builder_.loop("step", position_.steps, [&](const Expr& step) {
      assembler_.keep_rolled();
      if (is_asynchronous_) assembler_.await_copies(ahead_ - 1);
      if (tiling_.row().is_wgmma()) assembler_.fence_for_async_readers();
      builder_.add({Barrier{}});
      tile.multiply(advance(reading), [&] { start_copies(step + ahead_); });
      finish_copies();
      tile.await(tiling_.steps_running());
    });
    tile.await(0);
    if (is_asynchronous_) assembler_.await_copies(0);
  }

  Expr advance(const Expr& cursor) {
    return advance_stage(builder_, cursor, ring_, tiling_.stages, tiling_.stage_bytes());
  }

  /// Past the last step, the copies fill a stage that nothing reads.
  void start_copies(const Expr& step) {
    const Expr stage = advance(writing_);
    for (const size_t side : {0, 1})
      copies_[side].start(corner_at(position_, step), builder_.bind(stage + tile_offset(side)));
    if (is_asynchronous_) assembler_.commit_copies();
  }

  void finish_copies() {
    for (TileCopy& copy : copies_) copy.finish();
  }

  TilePosition position_;
  int64_t ahead_;
  Expr writing_;  ///< A register with the address of the next stage to fill.
  std::vector<TileCopy> copies_;
  bool is_asynchronous_ = false;
};

/// One thread of an extra warp drives the copy engine. Each stage has an mbarrier that says that it
/// is full, and one that says that it is empty, so the two sides never wait for the whole block.
///
///     producer:   for tile, step:  await empty;  copy, which signals full
///     consumers:  for tile, step:  await full;  multiply;  signal that the last stage is empty
class BulkPipeline : Pipeline {
 public:
  BulkPipeline(const Grid& grid, const Gpu& gpu, Launching& launch, const std::string& parts)
      : Pipeline(grid, launch, parts),
        units_(gpu.units),
        barriers_(add_shared("barriers", 2 * barrier_bytes * tiling_.stages, barrier_bytes)) {}

  void run() {
    const int64_t consumers = tiling_.multiplying_threads();
    builder_.branch(equal(launch_.thread, 0), [&] {
      for (int64_t stage = 0; stage < tiling_.stages; ++stage) {
        assembler_.init_barrier(full(u32(stage)), 1);
        assembler_.init_barrier(empty(u32(stage)), consumers / warp_threads);
      }
      assembler_.fence_for_async_readers();
    });
    builder_.add({Barrier{}});
    turn_ = builder_.new_register(u32(0));
    builder_.branch(
        less(group_, u32(consumers / tiling_.row().threads)),
        [&] { for_each_tile([&](const TilePosition& each) { consume(each); }); },
        [&] {
          builder_.branch(equal(launch_.thread, consumers),
                          [&] { for_each_tile([&](const TilePosition& each) { produce(each); }); });
        });
  }

 private:
  static constexpr int64_t barrier_bytes = 8;

  Expr full(const Expr& stage) const { return barriers_ + stage * u32(barrier_bytes); }
  Expr empty(const Expr& stage) const { return full(stage) + u32(barrier_bytes * tiling_.stages); }
  Expr stage_of(const Expr& turn) { return builder_.bind(turn % u32(tiling_.stages)); }
  Expr address_of(const Expr& stage) {
    return builder_.bind(ring_ + stage * u32(tiling_.stage_bytes()));
  }
  Expr parity_of(const Expr& turn) const { return turn / u32(tiling_.stages) & u32(1); }

  void for_each_tile(const std::function<void(const TilePosition&)>& body) {
    if (!tiling_.is_persistent) return body(locate_tile(grid_, launch_.block, builder_));
    const Expr tiles = grid_.tile_count();
    const Interval numbers{0, std::min(builder_.bounds(tiles).high, Gpu::most_blocks) - 1};
    builder_.loop("tile", steps_in(tiles - launch_.block, units_), [&](const Expr& round) {
      body(locate_tile(
          grid_, builder_.bind_index(builder_.simplify(round * units_ + launch_.block), numbers),
          builder_));
    });
  }

  /// Returns this step's turn, and counts it.
  Expr take_turn() {
    Expr turn = builder_.snapshot(turn_);
    builder_.add({Assign{turn_, turn + u32(1)}});
    return turn;
  }

  void produce(const TilePosition& position) {
    builder_.loop("step", position.steps, [&](const Expr& step) {
      const Expr turn = take_turn();
      const Expr stage = stage_of(turn);
      assembler_.await_phase(empty(stage), binary(Op::bit_xor, parity_of(turn), u32(1)));
      assembler_.arrive_expecting(
          full(stage), (tiling_.tile(0).chunks() + tiling_.tile(1).chunks()) * chunk_bytes);
      for (const size_t side : {0, 1}) copy_tile(side, corner_at(position, step), stage);
    });
  }

  void copy_tile(size_t side, const std::vector<Expr>& corner, const Expr& stage) {
    const MatrixOperand& operand = tiling_.product->operands[side];
    const SwizzledTile tile = tiling_.tile(side);
    TensorMap map = operand.bulk.value().map;
    map.name = fmt::format("{}.map{}", grid_.nest->source.stage.name, side);
    map.box = {tile.panel_bytes / map.element_bytes, tile.lines};
    std::vector<Expr> at{corner[operand.chunk_axis], corner[operand.line_axis]};
    if (operand.bulk->plane) {
      Bindings batch;
      for (size_t axis = 0; axis < corner.size(); ++axis)
        batch[grid_.nest->axes[axis].name] = corner[axis];
      at.push_back(substitute(*operand.bulk->plane, batch));
      map.box.push_back(1);
    }
    for (int64_t panel = 0; panel < tile.line_bytes / tile.panel_bytes; ++panel) {
      assembler_.copy_box(address_of(stage) + tile_offset(side) + u32(panel * tile.panel_stride()),
                          global_address(map.name, DType::u8, 0), at, full(stage));
      at[0] = at[0] + map.box[0];
    }
    launch_.tensor_maps.push_back(std::move(map));
  }

  void consume(const TilePosition& position) {
    MatrixTile tile(grid_, launch_, group_);
    const Expr leads = builder_.bind(equal(launch_.thread % warp_threads, 0));
    const auto release_before = [&](const Expr& turn, const Expr& when) {
      assembler_.arrive(empty(stage_of(turn - u32(1))),
                        builder_.bind(builder_.simplify(when & leads)));
    };
    builder_.loop("step", position.steps, [&](const Expr& step) {
      const Expr turn = take_turn();
      assembler_.await_phase(full(stage_of(turn)), parity_of(turn));
      tile.multiply(address_of(stage_of(turn)), [] {});
      tile.await(1);
      release_before(turn, less(0, step));
    });
    tile.await(0);
    if (tiling_.is_persistent) release_before(builder_.snapshot(turn_), less(0, position.steps));
    tile.store(position, parts_);
  }

  int64_t units_;
  Expr barriers_;
  Expr turn_;  ///< A register that counts the steps of all of the block's tiles.
};

}  // namespace

Expr matrix_blocks(const Grid& grid, const Gpu& gpu) {
  return grid.matrix.value().is_persistent ? simplify(minimum(grid.tile_count(), gpu.units))
                                           : grid.tile_count();
}

void lower_matrix_product(const Grid& grid, const Gpu& gpu, Launching& launch,
                          const std::string& parts) {
  if (grid.matrix.value().copies_in_bulk) return BulkPipeline(grid, gpu, launch, parts).run();
  ThreadPipeline(grid, gpu, launch, parts).run();
}

}  // namespace hone::gpu
