#include <array>

#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/loops/vector_expr.h"

// With two buffers, a step's loads from global memory are in flight while the step before it
// multiplies, and a step takes one barrier:
//
//     fetch 0; put 0; barrier
//     for step:  fetch step + 1;  multiply step;  put step + 1;  barrier
namespace hone::gpu {
namespace {

class SharedProduct {
 public:
  SharedProduct(const ThreadPlace& place, const std::vector<Expr>& registers, Launching& launch)
      : place_(place),
        grid_(*place.grid),
        nest_(*grid_.nest),
        registers_(registers),
        launch_(launch),
        builder_(launch.builder),
        math_(builder_),
        reduced_(nest_.parallel_axes),
        depth_(grid_.axes[reduced_].span),
        dtype_(register_type(nest_.value->dtype)) {}

  std::vector<Storage> run(const Expr& count) {
    if (grid_.shared_buffers == 1) {
      builder_.loop("step", count, [&](const Expr& step) {
        put(fetch(step), 0);
        multiply(0);
        builder_.add({Barrier{}});
      });
    } else {
      builder_.branch(less(0, count), [&] { put(fetch(0), 0); });
      builder_.loop("step", count, [&](const Expr& step) {
        // The last step fetches its own tiles again, which is cheaper than a branch in every step.
        const Fetched next = fetch(minimum(step + 1, maximum(count - 1, 0)));
        multiply(step % 2);
        put(next, (step + 1) % 2);
      });
    }
    std::vector<Storage> buffers;
    for (const size_t factor : {0, 1})
      buffers.push_back(
          {buffer_of(factor), buffer_type(dtype_), grid_.shared_buffers * size_of(factor)});
    return buffers;
  }

 private:
  /// A thread's share of the two tiles, with each element's place in its tile.
  struct Fetched {
    std::array<std::vector<Expr>, 2> values;
    std::array<std::vector<Element>, 2> places;
  };

  std::string buffer_of(size_t factor) const {
    return fmt::format("{}.tile{}", nest_.source.stage.name, factor);
  }
  int64_t size_of(size_t factor) const { return depth_ * grid_.tiles[factor].pitch; }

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
      add_run(axes.emplace_back(Positions{nest_.axes[axis].name}), place_.begins[axis] + offset,
              has_run ? tile.run : 1, nest_.axes[axis].extent, builder_);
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
      fetched.places[factor].push_back(
          {row * tile.pitch + column + i * (tile.transposes ? tile.pitch : 1),
           builder_.simplify(is_own)});
    }
  }

  void put(Fetched fetched, const Expr& buffer) {
    for (const size_t factor : {0, 1}) {
      for (Element& place : fetched.places[factor])
        place.index = builder_.simplify(buffer * size_of(factor) + place.index);
      write_elements(builder_, buffer_of(factor), dtype_, fetched.places[factor],
                     fetched.values[factor]);
    }
    builder_.add({Barrier{}});
  }

  /// The thread's positions within the span.
  std::vector<Expr> offsets(std::optional<size_t> axis) const {
    if (!axis) return {0};
    std::vector<Expr> all;
    for (const Expr& run : place_.runs[*axis]) {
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

  void multiply(const Expr& buffer) {
    std::vector<Expr> sums;
    for (const Expr& each : registers_) sums.push_back(builder_.snapshot(each));
    for (const Expr& row : offsets(reduced_)) {
      std::array<std::vector<Expr>, 2> factors;
      for (const size_t factor : {0, 1}) {
        const SharedTile& tile = grid_.tiles[factor];
        const Expr start = buffer * size_of(factor) + row * tile.pitch;
        std::vector<Element> elements;
        for (const Expr& column : offsets(tile.axis))
          elements.push_back({builder_.simplify(start + column), boolean(true)});
        factors[factor] = read_elements(builder_, buffer_of(factor), dtype_, elements);
      }
      for (size_t i = 0; i < sums.size(); ++i) {
        const Expr& a = factors[0][offset_of(i, 0)];
        const Expr& b = factors[1][offset_of(i, 1)];
        sums[i] = builder_.bind(is_float(dtype_) ? fma(a, b, sums[i]) : a * b + sums[i]);
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) builder_.add({Assign{registers_[i], sums[i]}});
  }

  const ThreadPlace& place_;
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

std::vector<Storage> lower_shared_product(const ThreadPlace& place, const Expr& count,
                                          const std::vector<Expr>& registers, Launching& launch) {
  return SharedProduct(place, registers, launch).run(count);
}

}  // namespace hone::gpu
