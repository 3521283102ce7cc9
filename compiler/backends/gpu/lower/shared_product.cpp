#include <array>
#include <numeric>
#include <utility>

#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/kernel/vector_expr.h"

// The threads of a block copy a tile of each factor to shared memory together, and then each
// multiplies its own part. With two buffers, `double_buffer` later overlaps the steps.
//
//     for step:  fetch;  put;  barrier;  multiply;  barrier
namespace hone::gpu {
namespace {

class SharedProduct {
 public:
  SharedProduct(const ThreadCoordinates& coordinates, const std::vector<Expr>& registers,
                Launching& launch)
      : coordinates_(coordinates),
        grid_(*coordinates.grid),
        nest_(*grid_.nest),
        registers_(registers),
        launch_(launch),
        builder_(launch.builder),
        math_(builder_),
        reduced_(nest_.parallel_axes),
        depth_(grid_.axes[reduced_].span),
        dtype_(register_type(nest_.value->dtype)) {}

  void run(const Expr& count) {
    for (const size_t factor : {0, 1})
      launch_.add_shared(buffer_of(factor), dtype_, size_of(factor));
    const auto emit_step = [&](const Expr& step) {
      // In a scope of its own, since `double_buffer` needs the product to use none of its names.
      for (Statement& each : builder_.collect([&] { put(fetch(step)); }))
        builder_.add(std::move(each));
      builder_.add({Barrier{}});
      multiply();
      builder_.add({Barrier{}});
    };
    builder_.loop("step", count, emit_step, /*double_buffers=*/grid_.shared_buffers == 2);
  }

 private:
  /// A thread's share of the two tiles, and where in them it goes.
  struct Fetched {
    std::array<std::vector<Expr>, 2> values;
    std::array<std::vector<Element>, 2> elements;
  };

  std::string buffer_of(size_t factor) const {
    return fmt::format("{}.tile{}", nest_.source.stage.name, factor);
  }
  int64_t size_of(size_t factor) const { return depth_ * grid_.tiles[factor].pitch; }

  /// A vector must be aligned in the second buffer too.
  int64_t most_lanes(size_t factor) const {
    return grid_.shared_buffers == 1 ? most_vector_lanes
                                     : std::gcd(most_vector_lanes, size_of(factor));
  }

  Fetched fetch(const Expr& step) {
    Fetched fetched;
    for (const size_t factor : {0, 1}) {
      const SharedTile& tile = grid_.tiles[factor];
      const int64_t pieces = depth_ * tile.width / tile.run;
      for (int64_t first = 0; first < pieces; first += launch_.threads) {
        const Expr piece = launch_.thread + first;
        fetch_piece(factor, step, minimum(piece, pieces - 1), less(piece, pieces), fetched);
      }
    }
    return fetched;
  }

  void fetch_piece(size_t factor, const Expr& step, const Expr& piece, const Expr& is_own,
                   Fetched& fetched) {
    const SharedTile& tile = grid_.tiles[factor];
    const int64_t in_line = (tile.transposes ? depth_ : tile.width) / tile.run;
    const Expr along = piece % in_line * tile.run;
    const Expr row = tile.transposes ? along : piece / in_line;
    const Expr column = tile.transposes ? piece / in_line : along;
    std::vector<Positions> axes;
    for (size_t axis = 0; axis <= reduced_; ++axis) {
      const Expr offset = axis == reduced_ ? step * depth_ + row : axis == tile.axis ? column : 0;
      const bool has_run = tile.transposes ? axis == reduced_ : axis == tile.axis;
      add_run(axes.emplace_back(Positions{nest_.axes[axis].name}),
              coordinates_.begins[axis] + offset, has_run ? tile.run : 1, nest_.axes[axis].extent,
              builder_);
    }
    Evaluator evaluator(launch_, std::move(axes));
    const std::vector<Expr> values = evaluator.values(nest_.value[factor]);
    const std::vector<Expr> exist = evaluator.exist(reduced_);
    for (int64_t i = 0; i < tile.run; ++i) {
      // Past the end of the reduction both factors are 0, so the product adds nothing.
      fetched.values[factor].push_back(
          exist[i] == boolean(true)
              ? values[i]
              : math_.choose(builder_.bind(exist[i]), values[i], integer_constant(dtype_, 0)));
      fetched.elements[factor].push_back(
          {builder_.simplify(row * tile.pitch + column + i * (tile.transposes ? tile.pitch : 1)),
           builder_.simplify(is_own)});
    }
  }

  void put(const Fetched& fetched) {
    for (const size_t factor : {0, 1}) {
      write_elements(builder_, buffer_of(factor), dtype_, fetched.elements[factor],
                     fetched.values[factor], most_lanes(factor));
    }
  }

  /// The thread's positions within the span.
  std::vector<Expr> offsets(std::optional<size_t> axis) const {
    if (!axis) return {0};
    std::vector<Expr> all;
    for (const Expr& run : coordinates_.runs[*axis]) {
      for (int64_t i = 0; i < grid_.axes[*axis].run; ++i) all.push_back(run + i);
    }
    return all;
  }

  /// Which of its offsets along a factor's axis the thread's result `result` has.
  size_t offset_of(size_t result, size_t factor) const {
    const std::optional<size_t> axis = grid_.tiles[factor].axis;
    if (!axis) return 0;
    for (size_t later = *axis + 1; later < reduced_; ++later) result /= grid_.axes[later].points;
    return result % grid_.axes[*axis].points;
  }

  void multiply() {
    std::vector<Expr> sums;
    for (const Expr& each : registers_) sums.push_back(builder_.snapshot(each));
    for (const Expr& row : offsets(reduced_)) {
      std::array<std::vector<Expr>, 2> factors;
      for (const size_t factor : {0, 1}) {
        const SharedTile& tile = grid_.tiles[factor];
        const Expr start = row * tile.pitch;
        std::vector<Element> elements;
        for (const Expr& column : offsets(tile.axis))
          elements.push_back({builder_.simplify(start + column), boolean(true)});
        factors[factor] =
            read_elements(builder_, buffer_of(factor), dtype_, elements, most_lanes(factor));
      }
      for (size_t i = 0; i < sums.size(); ++i) {
        const Expr& a = factors[0][offset_of(i, 0)];
        const Expr& b = factors[1][offset_of(i, 1)];
        sums[i] = builder_.bind(is_float(dtype_) ? fma(a, b, sums[i]) : a * b + sums[i]);
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) builder_.add({Assign{registers_[i], sums[i]}});
  }

  const ThreadCoordinates& coordinates_;
  const Grid& grid_;
  const FusedNest& nest_;
  const std::vector<Expr>& registers_;
  Launching& launch_;
  LoopBuilder& builder_;
  Arithmetic math_;
  size_t reduced_;
  int64_t depth_;
  DType dtype_;
};

}  // namespace

void lower_shared_product(const ThreadCoordinates& coordinates, const Expr& count,
                          const std::vector<Expr>& registers, Launching& launch) {
  SharedProduct(coordinates, registers, launch).run(count);
}

}  // namespace hone::gpu
