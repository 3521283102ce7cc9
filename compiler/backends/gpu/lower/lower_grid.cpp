#include "compiler/backends/gpu/lower/lower_grid.h"

#include <algorithm>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/lower/accumulation.h"
#include "compiler/loops/span.h"

namespace hone::gpu {
namespace {

/// How many partial results one thread combines between two barriers.
int64_t fan_in(int64_t remaining) {
  int64_t count = std::min<int64_t>(remaining, 16);
  while (remaining % count != 0) --count;
  return count == 1 ? remaining : count;
}

// A thread's `count` results lie in one list: the first accumulator of each, then the second, and
// so on.

Tuple tuple_at(const std::vector<Expr>& results, size_t count, size_t result) {
  Tuple tuple;
  for (size_t i = result; i < results.size(); i += count) tuple.push_back(results[i]);
  return tuple;
}

void set_tuple(std::vector<Expr>& results, size_t count, size_t result, const Tuple& tuple) {
  for (size_t n = 0; n < tuple.size(); ++n) results[n * count + result] = tuple[n];
}

std::span<const Expr> accumulator_of(std::span<const Expr> results, size_t count, size_t n) {
  return results.subspan(n * count, count);
}

class GridLowering {
 public:
  GridLowering(const Grid& grid, const Gpu& gpu, Launching& launch, const std::string& parts)
      : grid_(grid),
        gpu_(gpu),
        nest_(*grid.nest),
        launch_(launch),
        builder_(launch.builder),
        math_(builder_),
        accumulation_(nest_.source.stage, builder_),
        terms_(terms_of(nest_.value)),
        parts_(parts),
        combiner_(nest_.source.stage.combiner),
        dtype_(register_type(nest_.value->dtype)),
        exchange_(nest_.source.stage.name + ".exchange"),
        coordinates_{&grid, std::vector<Expr>(grid.axes.size(), 0)},
        is_active_(builder_.simplify(less(launch.thread, grid.threads))) {}

  void run() {
    locate_block();
    locate_thread();
    if (grid_.combining_threads > grid_.shuffling_threads()) add_exchange();
    walk(0, nest_.parallel_axes, [&] { emit_results(); });
  }

 private:
  /// The last axis changes fastest, and the parts of a reduction slowest.
  void locate_block() {
    std::vector<size_t> order;
    if (grid_.split_axis) order.push_back(*grid_.split_axis);
    for (size_t axis = 0; axis < nest_.parallel_axes; ++axis) {
      if (grid_.axes[axis].block_step > 0) order.push_back(axis);
    }
    Expr rest = launch_.block;
    for (size_t i = order.size(); i-- > 0;) {
      const Expr count = grid_.block_count(order[i]);
      const Expr number =
          builder_.bind_index(builder_.simplify(i == 0 ? rest : rest % count),
                              {0, std::min(builder_.bounds(count).high, Gpu::most_blocks) - 1});
      coordinates_.begins[order[i]] = number * grid_.axes[order[i]].block_step;
      if (order[i] == grid_.split_axis) part_ = number;
      rest = rest / count;
    }
  }

  void locate_thread() {
    coordinates_.runs.assign(grid_.axes.size(), {0});
    std::optional<bool> combining_is_fastest;
    Expr group = 0;  // Among those that have results of their own.
    int64_t groups = 1;
    int64_t ranks = 1;
    for (auto loop = grid_.inner.rbegin(); loop != grid_.inner.rend(); ++loop) {
      std::vector<Expr>& runs = coordinates_.runs[loop->axis];
      if (!loop->is_threads) {
        const size_t inside = runs.size();
        for (size_t i = inside; i < inside * loop->count; ++i)
          runs.push_back(runs[i - inside] + loop->step);
        continue;
      }
      if (loop->count == 1) continue;
      const Expr digit = builder_.bind_index(
          builder_.simplify(launch_.thread / (groups * ranks) % loop->count), {0, loop->count - 1});
      for (Expr& run : runs) run = run + digit * loop->step;
      const bool combines = loop->axis >= nest_.parallel_axes;
      if (!combining_is_fastest) combining_is_fastest = combines;
      int64_t& weight = combines ? ranks : groups;
      (combines ? rank_ : group) = (combines ? rank_ : group) + digit * weight;
      weight *= loop->count;
    }
    // Neighbouring threads get neighbouring slots, and so different banks.
    rank_stride_ = combining_is_fastest == true ? 1 : groups;
    first_slot_ = combining_is_fastest == true ? group * ranks : group;
  }

  Expr steps_along(size_t axis) const {
    const AxisLoops& loops = grid_.axes[axis];
    const Expr& extent = nest_.axes[axis].extent;
    if (loops.block_step == 0) return builder_.simplify(steps_in(extent, loops.span));
    return builder_.simplify(
        steps_in(minimum(loops.block_step, extent - coordinates_.begins[axis]), loops.span));
  }

  /// Runs `body` inside the loops that are not unrolled, of the axes from `axis` to `end`.
  void walk(size_t axis, size_t end, const std::function<void()>& body) {
    if (axis == end) return body();
    if (axis < nest_.parallel_axes && grid_.axes[axis].block_step > 0)
      return walk(axis + 1, end, body);
    const Expr begin = coordinates_.begins[axis];
    builder_.loop("step", steps_along(axis), [&](const Expr& step) {
      coordinates_.begins[axis] = begin + step * grid_.axes[axis].span;
      walk(axis + 1, end, body);
    });
    coordinates_.begins[axis] = begin;
  }

  std::vector<Positions> positions(size_t count) const {
    std::vector<Positions> all;
    for (size_t axis = 0; axis < count; ++axis)
      all.push_back(coordinates_.positions(axis, builder_));
    return all;
  }

  Expr identity() const { return identity_of(combiner_, dtype_); }

  void emit_results() {
    const Stage::Kind kind = nest_.source.stage.kind;
    if (kind == Stage::Kind::map || kind == Stage::Kind::scatter) {
      Evaluator evaluator(launch_, positions(nest_.parallel_axes));
      return evaluator.store(nest_.result, evaluator.values(nest_.value), is_active_);
    }
    registers_.clear();
    for (const Expr& start : accumulation_.identity()) {
      for (int64_t i = 0; i < grid_.results; ++i)
        registers_.push_back(builder_.new_register(start));
    }
    if (grid_.shared_buffers > 0) {
      lower_shared_product(coordinates_, steps_along(nest_.parallel_axes), registers_, launch_);
      if (gpu_.api == "cuda" && dtype_ == DType::f32) Assembler(builder_).compute_now(snapshots());
    } else {
      walk(nest_.parallel_axes, grid_.axes.size(),
           [&] { nest_.is_scan() ? emit_scan_step() : emit_reduction_step(); });
    }
    if (nest_.is_scan()) return;
    combine_across_threads();
    builder_.branch(is_active_ & equal(rank_, 0), [&] {
      store_results(grid_, launch_, positions(nest_.parallel_axes), snapshots(), parts_, part_);
    });
  }

  std::vector<Expr> snapshots() {
    std::vector<Expr> values;
    for (const Expr& each : registers_) values.push_back(builder_.snapshot(each));
    return values;
  }

  void assign(const std::vector<Expr>& values) {
    for (size_t i = 0; i < values.size(); ++i) builder_.add({Assign{registers_[i], values[i]}});
  }

  Expr choose(const Expr& condition, const Expr& a, const Expr& b) {
    if (const auto known = condition.as_integer()) return *known != 0 ? a : b;
    return math_.choose(builder_.bind(condition), a, b);
  }

  std::vector<Expr> merged(std::vector<Expr> ours, const std::vector<Expr>& theirs) const {
    for (int64_t i = 0; i < grid_.results; ++i) {
      set_tuple(ours, grid_.results, i,
                accumulation_.merge(tuple_at(ours, grid_.results, i),
                                    tuple_at(theirs, grid_.results, i)));
    }
    return ours;
  }

  /// The terms of each result merge with each other first.
  void emit_tuple_step() {
    Evaluator evaluator(launch_, positions(grid_.axes.size()));
    std::vector<std::vector<Expr>> values;
    for (const Expr& term : terms_) values.push_back(evaluator.values(term));
    const std::vector<Expr> exist = evaluator.exist(nest_.parallel_axes);
    const auto terms_at = [&](size_t point) {
      Tuple terms;
      for (const std::vector<Expr>& each : values) terms.push_back(each[point]);
      return accumulation_.choose(exist[point], terms, accumulation_.identity());
    };
    const size_t each = exist.size() / grid_.results;
    std::vector<Expr> step(registers_.size());
    for (int64_t i = 0; i < grid_.results; ++i)
      set_tuple(step, grid_.results, i,
                accumulation_.merge_in_pairs(i * each, (i + 1) * each, terms_at));
    assign(merged(snapshots(), step));
  }

  void emit_reduction_step() {
    if (combiner_ == Combiner::tuple) return emit_tuple_step();
    Evaluator evaluator(launch_, positions(grid_.axes.size()));
    const bool fuses = nest_.is_sum_of_products() && is_float(dtype_);
    const std::vector<Expr> first = evaluator.values(fuses ? nest_.value[0] : nest_.value);
    const std::vector<Expr> second = fuses ? evaluator.values(nest_.value[1]) : first;
    const std::vector<Expr> exist = evaluator.exist(nest_.parallel_axes);
    std::vector<Expr> results = snapshots();
    const size_t each = first.size() / results.size();
    for (size_t point = 0; point < first.size(); ++point) {
      Expr& result = results[point / each];
      result = choose(exist[point],
                      fuses ? math_.multiply_add(first[point], second[point], result)
                            : math_.combine(combiner_, result, first[point]),
                      result);
    }
    assign(results);
  }

  /// For each of a thread's results, the slot of the thread of rank `rank`.
  std::vector<Element> slots(const Expr& rank, const Expr& guard = boolean(true)) const {
    std::vector<Element> elements;
    for (int64_t i = 0; i < grid_.results; ++i)
      elements.push_back(
          {builder_.simplify(i * grid_.threads + first_slot_ + rank * rank_stride_), guard});
    return elements;
  }

  void add_exchange() {
    for (size_t n = 0; n < terms_.size(); ++n) {
      launch_.add_shared(accumulator_buffer(exchange_, n), register_type(terms_[n]->dtype),
                         grid_.threads * grid_.results);
    }
  }

  void write_exchange(const std::vector<Element>& places, const std::vector<Expr>& results) {
    for (size_t n = 0; n < terms_.size(); ++n) {
      write_elements(builder_, accumulator_buffer(exchange_, n), register_type(terms_[n]->dtype),
                     places, accumulator_of(results, grid_.results, n));
    }
  }

  std::vector<Expr> read_exchange(const std::vector<Element>& places) {
    std::vector<Expr> results;
    for (size_t n = 0; n < terms_.size(); ++n) {
      const std::vector<Expr> values = read_elements(builder_, accumulator_buffer(exchange_, n),
                                                     register_type(terms_[n]->dtype), places);
      results.insert(results.end(), values.begin(), values.end());
    }
    return results;
  }

  /// Leaves in each thread the whole of its warp's part.
  void combine_within_warps() {
    std::vector<Expr> results = snapshots();
    for (int64_t bit = 1; bit < warp_threads; bit *= 2) {
      if ((grid_.shuffled_lanes & bit) == 0) continue;
      std::vector<Expr> theirs = results;
      for (Expr& each : theirs) each = Assembler(builder_).swap_lanes(each, bit);
      results = merged(results, theirs);
    }
    assign(results);
  }

  /// Leaves the whole in the registers of rank 0.
  void combine_across_threads() {
    const int64_t in_warp = grid_.shuffling_threads();
    if (in_warp > 1) combine_within_warps();
    if (grid_.combining_threads == in_warp) return;
    const Expr leads = builder_.simplify(is_active_ & equal(rank_ % in_warp, 0));
    write_exchange(slots(rank_, leads), snapshots());
    for (int64_t remaining = grid_.combining_threads / in_warp; remaining > 1;) {
      const int64_t count = fan_in(remaining);
      remaining /= count;
      builder_.add({Barrier{}});
      builder_.branch(leads & less(rank_, remaining * in_warp), [&] {
        std::vector<Expr> results = snapshots();
        for (int64_t other = 1; other < count; ++other)
          results = merged(results, read_exchange(slots(rank_ + other * remaining * in_warp)));
        assign(results);
        if (remaining > 1) write_exchange(slots(rank_), results);
      });
    }
    const auto repeats = [](const AxisLoops& axis) { return axis.serial_step > 0; };
    if (std::any_of(grid_.axes.begin(), grid_.axes.begin() + nest_.parallel_axes, repeats))
      builder_.add({Barrier{}});
  }

  /// Each thread scans its own run, then starts it from all that came before. The registers hold
  /// the total of the earlier steps.
  void emit_scan_step() {
    Evaluator evaluator(launch_, positions(grid_.axes.size()));
    std::vector<Expr> values = evaluator.values(nest_.value);
    const size_t each = values.size() / registers_.size();
    std::vector<Expr> starts = snapshots();
    if (grid_.combining_threads > 1) {
      std::vector<Expr> totals(registers_.size(), identity());
      for (size_t point = 0; point < values.size(); ++point)
        totals[point / each] = math_.combine(combiner_, totals[point / each], values[point]);
      starts = exchange_totals(totals);
    }
    for (size_t point = 0; point < values.size(); ++point) {
      Expr& so_far = starts[point / each];
      values[point] = so_far = math_.combine(combiner_, so_far, values[point]);
    }
    // Points that do not exist come last, so they spoil only what is dropped.
    if (grid_.combining_threads == 1) assign(starts);
    evaluator.store(nest_.result, values, is_active_);
  }

  /// Adds all threads' totals to the registers. Returns what they held on reaching this thread's.
  std::vector<Expr> exchange_totals(const std::vector<Expr>& totals) {
    write_elements(builder_, exchange_, dtype_, slots(rank_, is_active_), totals);
    builder_.add({Barrier{}});
    std::vector<Expr> starts;
    for (size_t i = 0; i < totals.size(); ++i) starts.push_back(builder_.new_register(identity()));
    builder_.loop("rank", grid_.combining_threads, [&](const Expr& rank) {
      std::vector<Expr> results = snapshots();
      const std::vector<Expr> theirs = read_elements(builder_, exchange_, dtype_, slots(rank));
      for (size_t i = 0; i < results.size(); ++i) {
        const Expr start = choose(equal(rank, rank_), results[i], builder_.snapshot(starts[i]));
        builder_.add({Assign{starts[i], start}});
        results[i] = math_.combine(combiner_, results[i], theirs[i]);
      }
      assign(results);
    });
    builder_.add({Barrier{}});
    for (Expr& start : starts) start = builder_.snapshot(start);
    return starts;
  }

  const Grid& grid_;
  const Gpu& gpu_;
  const FusedNest& nest_;
  Launching& launch_;
  LoopBuilder& builder_;
  Arithmetic math_;
  Accumulation accumulation_;
  Tuple terms_;
  const std::string& parts_;
  Combiner combiner_;
  DType dtype_;
  std::string exchange_;  ///< The shared buffer through which threads combine their results.
  ThreadCoordinates coordinates_;
  Expr is_active_;  ///< A launch may have more threads than this nest uses.
  Expr part_;
  Expr rank_;  ///< Among the threads that share its results.
  Expr first_slot_;
  int64_t rank_stride_ = 1;
  std::vector<Expr> registers_;
};

}  // namespace

Positions ThreadCoordinates::positions(size_t axis, const LoopBuilder& builder) const {
  const Axis& fused = grid->nest->axes[axis];
  Positions positions{fused.name};
  for (const Expr& run : runs[axis])
    add_run(positions, begins[axis] + run, grid->axes[axis].run, fused.extent, builder);
  return positions;
}

void store_results(const Grid& grid, Launching& launch, std::vector<Positions> positions,
                   const std::vector<Expr>& accumulated, const std::string& parts,
                   const Expr& part) {
  const FusedNest& nest = *grid.nest;
  const Tuple terms = terms_of(nest.value);
  const size_t count = accumulated.size() / terms.size();
  if (grid.split_axis) {
    Evaluator evaluator(launch, std::move(positions));
    for (size_t n = 0; n < terms.size(); ++n) {
      const std::string buffer = accumulator_buffer(parts, n);
      launch.origins[buffer] = -part * element_count(nest.source.stage.type().shape);
      evaluator.store(read(buffer, register_type(terms[n]->dtype), 1, nest.result[0]),
                      accumulator_of(accumulated, count, n), boolean(true));
    }
    return;
  }
  const Accumulation accumulation(nest.source.stage, launch.builder);
  std::vector<Expr> results;
  for (size_t i = 0; i < count; ++i)
    results.push_back(accumulation.result(tuple_at(accumulated, count, i)));
  Evaluator evaluator(launch, std::move(positions), results);
  if (!nest.epilogue) return evaluator.store(nest.result, results, boolean(true));
  // Storing a 16-bit float rounds it.
  const Expr& value = *nest.epilogue;
  const bool only_rounds =
      value->op == Op::cast && is_half(value->dtype) && value[0]->dtype == DType::f32;
  evaluator.store(nest.result, evaluator.values(only_rounds ? value[0] : value), boolean(true));
}

void lower_grid(const Grid& grid, const Gpu& gpu, Launching& launch, const std::string& parts) {
  GridLowering(grid, gpu, launch, parts).run();
}

}  // namespace hone::gpu
