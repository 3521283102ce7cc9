#include <numeric>

#include "compiler/backends/gpu/lower/fetch_tile.h"
#include "compiler/backends/gpu/lower/lower_attention.h"
#include "compiler/backends/gpu/lower/softmax_rows.h"
#include "compiler/kernel/vector_expr.h"

// The threads of a row take its keys in turn for the scores, and its columns in turn for the
// results, so the weights pass between them through shared memory. Each tile is fetched into
// registers while the other one is multiplied.
//
//     put the queries and the first keys;  barrier
//     for step:  fetch values;  scores = queries * keys;  weigh;  put values and weights;  barrier
//                fetch the next keys;  results += weights * values;  put those keys;  barrier
namespace hone::gpu {
namespace {

using enum FusedAttention::Operand;

class ThreadAttention {
 public:
  ThreadAttention(const Grid& grid, const Gpu& gpu, Launching& launch)
      : tiling_(grid.attention.value()),
        attention_(*tiling_.attention),
        launch_(launch),
        builder_(launch.builder),
        name_(grid.nest->source.stage.name),
        queries_(add_tile("queries", tiling_.rows, tiling_.depth_pitch())),
        keys_(add_tile("keys", tiling_.keys, tiling_.depth_pitch())),
        weights_(add_tile("weights", tiling_.rows, tiling_.weight_pitch())),
        values_(add_tile("values", tiling_.keys, tiling_.columns)),
        // The rows of a warp are neighbours, and so lie in different banks.
        own_rows_(deal(tiling_.rows, launch.thread / tiling_.lanes, tiling_.rows / tiling_.piece)),
        own_keys_(deal(tiling_.keys, launch.thread % tiling_.lanes, tiling_.lanes)),
        own_columns_(deal(tiling_.columns, launch.thread % tiling_.lanes, tiling_.lanes,
                          std::gcd(tiling_.columns / tiling_.lanes, most_vector_lanes))),
        steps_(grid, gpu, launch),
        results_(new_patch(attention_.columns, own_columns_, steps_.corner())),
        softmax_(grid, gpu, launch, steps_, {results_}) {}

  void run(const std::string& parts) {
    builder_.branch(less(0, steps_.count()), [&] { sum(); });
    softmax_.store(parts);
  }

 private:
  struct Tile {
    std::string buffer;
    int64_t pitch;
  };

  /// A thread's positions along one side of a tile, in runs of neighbours.
  struct Share {
    std::vector<Expr> offsets;
    int64_t run;
  };

  Tile add_tile(const std::string& role, int64_t lines, int64_t pitch) {
    launch_.add_shared(name_ + "." + role, DType::f32, lines * pitch);
    return {name_ + "." + role, pitch};
  }

  static Share deal(int64_t count, const Expr& rank, int64_t ranks, int64_t run = 1) {
    Share share{{}, run};
    for (int64_t first = 0; first < count; first += ranks * run) {
      for (int64_t i = 0; i < run; ++i) share.offsets.push_back(rank * run + (first + i));
    }
    return share;
  }

  Positions positions_of(size_t axis, const Share& share, const std::vector<Expr>& corner) const {
    Positions positions{attention_.axes[axis].name};
    for (size_t i = 0; i < share.offsets.size(); i += share.run) {
      add_run(positions, corner[axis] + share.offsets[i], share.run, attention_.axes[axis].extent,
              builder_);
    }
    return positions;
  }

  Patch new_patch(size_t axis, const Share& share, const std::vector<Expr>& corner) {
    Patch patch{positions_of(attention_.rows, own_rows_, corner),
                positions_of(axis, share, corner)};
    for (size_t i = 0; i < own_rows_.offsets.size() * share.offsets.size(); ++i)
      patch.registers.push_back(builder_.new_register(float_constant(DType::f32, 0)));
    return patch;
  }

  std::vector<Fetched> fetch(FusedAttention::Operand operand, std::vector<Expr> corner) {
    const bool is_query = operand == query;
    const bool is_value = operand == value;
    const Box box{
        attention_.axes,
        std::move(corner),
        {is_query ? attention_.rows : attention_.keys(),
         is_value ? attention_.columns : attention_.depth()},
        {is_query ? tiling_.rows : tiling_.keys, is_value ? tiling_.columns : tiling_.depth()}};
    return fetch_tile(launch_, attention_.operands[operand], box);
  }

  /// Past the end of an axis, a tile holds zeros.
  void put(const Tile& tile, const std::vector<Fetched>& fetched) {
    std::vector<Element> elements;
    std::vector<Expr> values;
    for (const auto& [element, exists, place, is_own] : fetched) {
      elements.push_back({builder_.simplify(place[0] * tile.pitch + place[1]), is_own});
      values.push_back(exists == boolean(true)
                           ? element
                           : builder_.bind(select(builder_.bind(exists), element,
                                                  float_constant(DType::f32, 0))));
    }
    write_elements(builder_, tile.buffer, DType::f32, elements, values);
  }

  /// Line by line.
  std::vector<Element> elements_of(const Tile& tile, const std::vector<Expr>& lines,
                                   const std::vector<Expr>& places) const {
    std::vector<Element> elements;
    for (const Expr& line : lines) {
      for (const Expr& place : places)
        elements.push_back({builder_.simplify(line * tile.pitch + place), boolean(true)});
    }
    return elements;
  }

  std::vector<Expr> read(const Tile& tile, const std::vector<Expr>& lines,
                         const std::vector<Expr>& places) {
    return read_elements(builder_, tile.buffer, DType::f32, elements_of(tile, lines, places));
  }

  /// Adds to each register the products along `depth` of its row of `left`, and of its line of
  /// `right` or, if that `is_transposed`, its place in each line.
  void multiply(const Patch& sums, const Tile& left, const Tile& right, const Share& own,
                bool is_transposed, int64_t depth) {
    constexpr int64_t run = most_vector_lanes;
    const int64_t unrolled = std::gcd(depth, 2 * run);
    const size_t width = own.offsets.size();
    builder_.loop("depth", depth / unrolled, [&](const Expr& round) {
      std::vector<Expr> totals;
      for (const Expr& each : sums.registers) totals.push_back(builder_.snapshot(each));
      for (int64_t first = 0; first < unrolled; first += run) {
        std::vector<Expr> along;
        for (int64_t i = 0; i < run; ++i) along.push_back(round * unrolled + (first + i));
        const std::vector<Expr> a = read(left, own_rows_.offsets, along);
        const std::vector<Expr> b =
            is_transposed ? read(right, along, own.offsets) : read(right, own.offsets, along);
        for (size_t r = 0; r < along.size(); ++r) {
          for (size_t i = 0; i < totals.size(); ++i) {
            const Expr& factor = b[is_transposed ? r * width + i % width : i % width * run + r];
            totals[i] = builder_.bind(fma(a[i / width * run + r], factor, totals[i]));
          }
        }
      }
      for (size_t i = 0; i < totals.size(); ++i)
        builder_.add({Assign{sums.registers[i], totals[i]}});
    });
  }

  void sum() {
    put(queries_, fetch(query, steps_.corner()));
    put(keys_, fetch(key, steps_.corner_at(0)));
    builder_.add({Barrier{}});
    builder_.loop("step", steps_.count(), [&](const Expr& step) {
      const std::vector<Expr> corner = steps_.corner_at(step);
      const std::vector<Fetched> values = fetch(value, corner);
      const Patch scores = new_patch(attention_.keys(), own_keys_, corner);
      multiply(scores, queries_, keys_, own_keys_, false, tiling_.depth());
      put(values_, values);
      softmax_.weigh({scores}, corner);
      write_elements(builder_, weights_.buffer, DType::f32,
                     elements_of(weights_, own_rows_.offsets, own_keys_.offsets), scores.registers,
                     1);
      builder_.add({Barrier{}});
      const std::vector<Fetched> next_keys = fetch(key, steps_.corner_at(step + 1));
      multiply(results_, weights_, values_, own_columns_, true, tiling_.keys);
      put(keys_, next_keys);
      builder_.add({Barrier{}});
    });
  }

  const AttentionTiling& tiling_;
  const FusedAttention& attention_;
  Launching& launch_;
  LoopBuilder& builder_;
  std::string name_;
  Tile queries_, keys_, weights_, values_;
  Share own_rows_, own_keys_, own_columns_;
  KeySteps steps_;
  Patch results_;
  SoftmaxRows softmax_;
};

}  // namespace

void lower_thread_attention(const Grid& grid, const Gpu& gpu, Launching& launch,
                            const std::string& parts) {
  ThreadAttention(grid, gpu, launch).run(parts);
}

}  // namespace hone::gpu
