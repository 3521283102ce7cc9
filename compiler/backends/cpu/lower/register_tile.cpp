#include "compiler/backends/cpu/lower/register_tile.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "compiler/backends/cpu/lower/merge_terms.h"
#include "compiler/backends/cpu/lower/tile_evaluator.h"
#include "compiler/backends/cpu/lower/tile_registers.h"
#include "compiler/backends/cpu/lower/uniform_tests.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/lower/accumulation.h"

namespace hone {
namespace {

using Pair = InstructionUse::Pair;
using UseTile = std::function<void(const Tile&)>;

/// Whether a step along one axis of the tile reaches an element that steps along another do.
bool slides(const std::vector<int64_t>& strides, const Tile& tile) {
  const auto moves = [&](size_t axis) {
    return tile.size[axis] > 1 && strides[axis] != 0 && tile.vector_axis != axis;
  };
  for (size_t far = 0; far < strides.size(); ++far) {
    for (size_t near = 0; near < strides.size(); ++near) {
      if (far != near && moves(far) && moves(near) && strides[far] % strides[near] == 0 &&
          std::abs(strides[far] / strides[near]) < tile.size[near])
        return true;
    }
  }
  return false;
}

/// Sorts a sliding window's points by the element that they read, so that each element is used up
/// at once and needs no register afterwards.
void order_by_window(const Expr& value, const Tile& tile, std::vector<TilePoint>& points) {
  for (const Expr& operand : value->args) {
    if (operand->op != Op::read) continue;
    const Polynomial index(operand[0]);
    std::vector<int64_t> strides;
    for (const std::string& axis : tile.axes)
      strides.push_back(index.coefficient_of(variable(axis)));
    if (!slides(strides, tile)) continue;
    std::ranges::stable_sort(points, {}, [&](const TilePoint& point) {
      return std::inner_product(strides.begin(), strides.end(), point.offsets.begin(), int64_t{0});
    });
    return;
  }
}

// A float sum drifts by up to half a rounding for each term that is added to it, so a long one is
// added up in runs of this many terms, then in runs of as many runs.
constexpr int64_t terms_in_a_run = 512;
// Shorter sums stay whole. That is all the sums in the usual convolutions and matrix products.
constexpr int64_t least_long_sum = 1 << 12;
constexpr int64_t least_long_product = 1 << 13;
// With more accumulators than this, runs would cost a short product too much.
constexpr size_t most_idle_accumulators = 8;

bool adds_floats(const Stage& stage) {
  if (stage.combiner == Combiner::sum) return register_type(stage.value->dtype) == DType::f32;
  return std::ranges::any_of(stage.tuple.accumulators, [](const Accumulator& each) {
    return each.merged->op == Op::add && register_type(each.merged->dtype) == DType::f32;
  });
}

class TileEmitter {
 public:
  TileEmitter(const Nest& nest, const NestPlan& plan, const FlatNest& flat,
              const std::optional<PartialResults>& partial,
              const std::vector<Lookahead>& lookaheads, LoopBuilder& builder)
      : nest_(nest),
        plan_(plan),
        flat_(flat),
        partial_(partial),
        lookaheads_(lookaheads),
        builder_(builder),
        math_(builder),
        accumulation_(nest.stage, builder),
        stored_axes_(nest.stage.axes.size()) {}

  void emit(const Region& region) {
    Tile tile{.vector_axis = plan_.vector_axis, .lanes = plan_.lanes};
    for (const Axis& axis : nest_.axes()) tile.axes.push_back(axis.name);
    tile.begin.assign(region.size(), 0);
    tile.size.assign(region.size(), 1);
    specialize(region, 0, stored_axes_, tile, [&](const Tile& exact) {
      if (nest_.stage.kind == Stage::Kind::reduce) {
        reduce(region, exact);
        return;
      }
      branch_on_cases(flat_.value, exact, builder_, [&](const Expr& value) {
        TileEvaluator evaluator(exact, builder_);
        evaluator.store(flat_.destination, stored_points(exact), [&](const TilePoint& point) {
          for (const Expr& access : flat_.fetched) fetch_at(access, exact, point, builder_);
          return evaluator.value_to_store(value, point, flat_.may_flush);
        });
      });
    });
  }

 private:
  /// Calls `use` once for each combination of sizes that the axes from `axis` to `end` can have.
  void specialize(const Region& region, size_t axis, size_t end, Tile tile, const UseTile& use) {
    if (axis == end) {
      use(tile);
      return;
    }
    const Span& span = region[axis];
    const auto go_on = [&](const Expr& begin, int64_t size,
                           const std::optional<Expr>& live_lanes = {}) {
      if (size == 0) return;
      Tile next = tile;
      next.begin[axis] = begin;
      next.size[axis] = size;
      if (live_lanes) next.live_lanes = live_lanes;
      specialize(region, axis + 1, end, std::move(next), use);
    };
    const std::function<void(size_t)> try_size = [&](size_t i) {
      const Expr matches =
          i + 1 == span.sizes.size() ? boolean(true) : equal(span.extent, span.sizes[i]);
      builder_.branch(matches, [&] { go_on(span.begin, span.sizes[i]); }, [&] { try_size(i + 1); });
    };
    if (!span.sizes.empty()) {
      try_size(0);
      return;
    }
    const int64_t full = plan_.tile[axis];
    const int64_t unit = plan_.vector_axis == axis ? plan_.lanes : 1;
    const int64_t group = plan_.vector_axis == axis || nest_.stage.kind != Stage::Kind::reduce ||
                                  nest_.is_reduced(axis)
                              ? 1
                              : tail_rows(full);
    const auto tail = [&] {
      const Expr grouped = group > 1 ? span.extent / group : 0;
      builder_.loop(tile.axes[axis], grouped,
                    [&](const Expr& counter) { go_on(span.begin + counter * group, group); });
      const Expr rest = group > 1 ? span.extent % group : span.extent;
      builder_.loop(tile.axes[axis], steps_in(rest, unit), [&](const Expr& counter) {
        const Expr live = builder_.simplify(rest - counter * unit);
        go_on(span.begin + grouped * group + counter * unit, unit,
              unit > 1 ? std::optional(live) : std::nullopt);
      });
    };
    builder_.branch(equal(span.extent, full), [&] { go_on(span.begin, full); }, tail);
  }

  /// The axis with the most points goes outermost, so that the operand held in registers across it
  /// is the smaller one.
  std::vector<size_t> stored_order(const Tile& tile) const {
    std::vector<size_t> order(stored_axes_);
    std::iota(order.begin(), order.end(), 0);
    if (!tile.vector_axis || nest_.is_reduced(*tile.vector_axis)) return order;
    std::erase(order, *tile.vector_axis);
    const bool is_longest = tile.points({*tile.vector_axis}).size() > tile.points(order).size();
    order.insert(is_longest ? order.begin() : order.end(), *tile.vector_axis);
    return order;
  }

  std::vector<TilePoint> stored_points(const Tile& tile) const {
    return tile.points(stored_order(tile));
  }

  /// A reduced vector axis has an accumulator for each of its vectors in the tile.
  std::vector<int64_t> accumulator_of(const TilePoint& point) const {
    std::vector<int64_t> key = point.offsets;
    for (size_t axis = stored_axes_; axis < key.size(); ++axis) {
      if (plan_.vector_axis != axis) key[axis] = 0;
    }
    return key;
  }

  bool reduces_lanes() const { return plan_.vector_axis && nest_.is_reduced(*plan_.vector_axis); }

  bool has_tuple() const { return nest_.stage.combiner == Combiner::tuple; }

  void reduce_in_tile_registers(const InstructionUse& use, const Region& region, const Tile& tile) {
    const TileRegisters& registers =
        tile_registers_.emplace(use, tile, plan_.tile[use.depth_axis], builder_);
    reduce_from(plan_.register_depth, region, tile);
    registers.store();
    accumulators_.clear();
    for (const TilePoint& point : stored_points(tile))
      accumulators_.emplace(point.offsets, accumulation_.new_registers({registers.sums_at(point)}));
    finish(tile);
  }

  void reduce(Region region, const Tile& tile) {
    const std::optional<InstructionUse>& use = plan_.instruction;
    if (use && use->has_tiles()) return reduce_in_tile_registers(*use, region, tile);
    term_ = stop_at_bounds(nest_.stage, flat_.value, tile, region, builder_);
    const Tuple identity = accumulation_.identity(plan_.lanes);
    Tile widest = tile;
    std::vector<size_t> order = stored_order(tile);
    if (reduces_lanes() && !has_tuple()) {
      order.push_back(plan_.vector_axis.value());
      widest.size[order.back()] = plan_.tile[order.back()];
    }
    accumulators_.clear();
    for (const TilePoint& point : widest.points(order))
      accumulators_.emplace(point.offsets, accumulation_.new_registers(identity));
    const auto sum = [&](bool in_runs) {
      sums_in_runs_ = in_runs;
      reduce_from(plan_.register_depth, region, tile);
    };
    builder_.branch(is_short_sum(region), [&] { sum(false); }, [&] { sum(true); });
    for (const TilePoint& point : stored_points(tile)) {
      if (const std::optional<TilePoint> lower = use ? partner_of(*use, tile, point) : std::nullopt)
        update_pair(point, *lower, exchange_halves);
    }
    finish(tile);
  }

  /// The most terms that the loops from `depth` on add to one accumulator; infinite if unknown.
  double most_terms(size_t depth, Region region) const {
    double terms = 1;
    for (const NestPlan::Level& loop : std::span(plan_.loops).subspan(depth)) {
      const int64_t extent = builder_.bounds(region[loop.axis].extent).high;
      if (extent == Interval{}.high) return std::numeric_limits<double>::infinity();
      terms *= static_cast<double>(std::max<int64_t>(extent / loop.step, 1));
      region[loop.axis].extent = std::min(extent, loop.step);
    }
    return terms;
  }

  Expr is_short_sum(const Region& region) const {
    const Expr& term = flat_.value;
    if (!adds_floats(nest_.stage)) return boolean(true);
    double terms = most_terms(plan_.register_depth, region);
    for (size_t axis = stored_axes_; axis < region.size(); ++axis)
      terms *= plan_.vector_axis == axis ? 1 : static_cast<double>(plan_.tile[axis]);
    if (term->op != Op::mul || term[0] == term[1]) return boolean(terms < least_long_sum);
    if (!std::isinf(terms) || accumulators_.size() <= most_idle_accumulators)
      return boolean(terms < least_long_product);
    Expr depth = 1;
    for (size_t axis = stored_axes_; axis < region.size(); ++axis)
      depth = depth * region[axis].extent;
    return builder_.simplify(less(depth, least_long_product));
  }

  /// Has `emit` sum from zero, and then adds what the accumulators held.
  void sum_apart(const std::function<void()>& emit) {
    std::vector<std::pair<Tuple, Tuple>> earlier;
    for (const auto& [offsets, registers] : accumulators_) {
      earlier.emplace_back(registers, accumulation_.snapshot(registers));
      accumulation_.assign(registers, accumulation_.identity(plan_.lanes));
    }
    emit();
    for (const auto& [registers, sum] : earlier)
      accumulation_.assign(registers, accumulation_.merge(sum, accumulation_.snapshot(registers)));
  }

  /// A loop that is summed in runs of each of `lengths`, the longest first.
  void loop_in_runs(const std::string& hint, const Expr& trips, std::span<const int64_t> lengths,
                    const std::function<void(const Expr&)>& body) {
    if (lengths.empty()) {
      builder_.loop(hint, trips, body);
      return;
    }
    const int64_t length = lengths.front();
    const int64_t most = builder_.bounds(trips).high;
    if (most <= length) {
      loop_in_runs(hint, trips, lengths.subspan(1), body);
      return;
    }
    builder_.loop(hint, steps_in(trips, length), [&](const Expr& run) {
      const Expr count = builder_.bind_index(
          builder_.simplify(minimum(trips - run * length, length)), {0, length});
      sum_apart([&] {
        loop_in_runs(hint, count, lengths.subspan(1), [&](const Expr& position) {
          body(builder_.bind_index(builder_.simplify(run * length + position),
                                   {0, most == Interval{}.high ? most : most - 1}));
        });
      });
    });
  }

  /// Of the runs of the loop at `depth`, in its steps.
  std::vector<int64_t> run_lengths(size_t depth, Region region) const {
    if (!sums_in_runs_) return {};
    region[plan_.loops[depth].axis].extent = plan_.loops[depth].step;
    const double steps = terms_in_a_run / most_terms(depth + 1, region);
    const int64_t length = std::max<int64_t>(std::llround(steps), 1);
    return {length * terms_in_a_run, length};
  }

  void reduce_from(size_t depth, Region region, const Tile& tile) {
    if (depth == plan_.loops.size()) {
      specialize(region, stored_axes_, region.size(), tile,
                 [&](const Tile& exact) { accumulate(exact); });
      return;
    }
    const size_t axis = plan_.loops[depth].axis;
    const int64_t step = plan_.loops[depth].step;
    const Span span = region[axis];
    // The tail comes after the loop, so that the loop itself tests nothing.
    const Expr trips = builder_.simplify(span.extent / step);
    loop_in_runs(tile.axes[axis], trips, run_lengths(depth, region), [&](const Expr& counter) {
      region[axis] = {span.begin + counter * step, step, step, {step}};
      if (depth + 1 == plan_.loops.size()) fetch_ahead(region, tile, counter, trips);
      reduce_from(depth + 1, region, tile);
    });
    if (tile_registers_ && step == plan_.tile[axis]) return;  // That step divides the extent.
    region[axis] = remainder_of(span, step, builder_);
    if (region[axis].capacity != 0) reduce_from(depth + 1, region, tile);
  }

  void fetch_ahead(const Region& region, Tile tile, const Expr& counter, const Expr& trips) {
    for (size_t axis = stored_axes_; axis < region.size(); ++axis) {
      tile.begin[axis] = region[axis].begin;
      tile.size[axis] = plan_.tile[axis];
    }
    std::set<std::string> wanted(plan_.fetches.begin(), plan_.fetches.end());
    const auto visit = [&](const Expr& node) {
      if (node->op == Op::read && is_data_free(node[0]) && wanted.erase(node->name) > 0)
        fetch(node, plan_, tile, counter, builder_.simplify(trips), builder_);
    };
    for_each_node(flat_.value, visit);
    if (flat_.epilogue) for_each_node(*flat_.epilogue, visit);
    visit(flat_.destination);
  }

  void accumulate(const Tile& tile) {
    for (const Lookahead& lookahead : lookaheads_) advance(lookahead, tile, builder_);
    if (has_tuple()) return accumulate_tuples(tile);
    if (tile_registers_) return tile_registers_->add_products(flat_.value, tile);
    std::vector<size_t> order(tile.axes.size() - stored_axes_);
    std::iota(order.begin(), order.end(), stored_axes_);
    for (const size_t axis : stored_order(tile)) order.push_back(axis);
    std::vector<TilePoint> points = tile.points(order);
    order_by_window(term_, tile, points);

    const std::optional<InstructionUse>& use = plan_.instruction;
    TileEvaluator evaluator(tile, builder_);
    for (const TilePoint& point : points) {
      if (use && point.offsets[use->depth_axis] % use->row->depth != 0) continue;
      if (use && use->has_pairs() && point.offsets[use->row_axis] % 2 != 0) continue;
      if (const auto lower = use ? partner_of(*use, tile, point) : std::nullopt) {
        update_pair(point, *lower, [&](const Pair& sums) {
          return add_to_pair(*use, evaluator, tile, point, *lower, sums);
        });
        continue;
      }
      const Expr& accumulator = accumulators_.at(accumulator_of(point))[0];
      const Expr before = builder_.snapshot(accumulator);
      Expr after = use ? add_by_instruction(*use, evaluator, tile, point, before)
                       : add_point(evaluator, point, before);
      if (const auto live =
              reduces_lanes() ? evaluator.tail_mask(point, tile.lanes) : std::nullopt) {
        after = math_.choose(*live, after, before);
      }
      builder_.add({Assign{accumulator, after}});
    }
  }

  /// Each result has one tuple of accumulators, however many vectors the tile reduces.
  void accumulate_tuples(const Tile& tile) {
    const auto add = [&](const TilePoint& result, const Tuple& terms) {
      const Tuple& registers = accumulators_.at(result.offsets);
      accumulation_.assign(registers,
                           accumulation_.merge(accumulation_.snapshot(registers), terms));
    };
    merge_terms(nest_, term_->args, tile, stored_order(tile), builder_, add);
  }

  Expr add_point(TileEvaluator& evaluator, const TilePoint& point, const Expr& so_far) const {
    const Expr& value = term_;
    if (nest_.stage.combiner != Combiner::sum || value->op != Op::mul || !is_float(value->dtype)) {
      return math_.combine(nest_.stage.combiner, so_far, evaluator.value(value, point));
    }
    const Expr factor = evaluator.value(value[0], point);
    return math_.multiply_add(factor, evaluator.value(value[1], point), so_far);
  }

  /// Nothing if their elements do not lie side by side, as in a tile that starts within a packed
  /// block.
  std::optional<Pair> operands_at(const InstructionUse& use, TileEvaluator& evaluator,
                                  const TilePoint& point) const {
    const auto operand = [&](size_t factor) {
      const std::optional<Expr> elements = evaluator.runs(unconverted_factor(flat_.value, factor),
                                                          point, use.depth_axis, use.row->depth);
      return elements ? std::optional(use.bind_operand(*elements, builder_)) : std::nullopt;
    };
    const std::optional<Expr> first = operand(0);
    const std::optional<Expr> second = operand(1);
    return first && second ? std::optional(Pair{*first, *second}) : std::nullopt;
  }

  /// Adds the terms from `point` on that one instruction takes, if need be one by one.
  Expr add_by_instruction(const InstructionUse& use, TileEvaluator& evaluator, const Tile& tile,
                          TilePoint point, Expr so_far) const {
    if (const std::optional<Pair> operands = operands_at(use, evaluator, point))
      return builder_.bind(use.add_products(so_far, (*operands)[0], (*operands)[1]));
    const size_t along = use.depth_axis;
    const int64_t end = std::min(point.offsets[along] + use.row->depth, tile.size[along]);
    for (; point.offsets[along] < end; ++point.offsets[along])
      so_far = add_point(evaluator, point, so_far);
    return so_far;
  }

  /// The row below, if the point is the upper one of a pair. Until the reduction ends, their two
  /// accumulators have their halves exchanged.
  static std::optional<TilePoint> partner_of(const InstructionUse& use, const Tile& tile,
                                             TilePoint point) {
    const int64_t row = ++point.offsets[use.row_axis];
    const bool is_lower = use.has_pairs() && row % 2 != 0 && row < tile.size[use.row_axis];
    return is_lower ? std::optional(point) : std::nullopt;
  }

  void update_pair(const TilePoint& upper, const TilePoint& lower,
                   const std::function<Pair(const Pair&)>& update) {
    const Tuple registers{accumulators_.at(accumulator_of(upper))[0],
                          accumulators_.at(accumulator_of(lower))[0]};
    const Pair after = update({builder_.snapshot(registers[0]), builder_.snapshot(registers[1])});
    for (const size_t i : {0, 1}) builder_.add({Assign{registers[i], after.at(i)}});
  }

  Pair add_to_pair(const InstructionUse& use, TileEvaluator& evaluator, const Tile& tile,
                   const TilePoint& upper, const TilePoint& lower, const Pair& sums) const {
    const std::optional<Pair> above = operands_at(use, evaluator, upper);
    const std::optional<Pair> below = operands_at(use, evaluator, lower);
    if (above && below) return use.add_to_pair(sums, *above, *below);
    const Pair rows = exchange_halves(sums);
    return exchange_halves({add_by_instruction(use, evaluator, tile, upper, rows[0]),
                            add_by_instruction(use, evaluator, tile, lower, rows[1])});
  }

  /// For each of the tile's results, all its accumulators and their lanes in one.
  std::map<std::vector<int64_t>, Tuple> merge_accumulators() const {
    std::map<std::vector<int64_t>, Tuple> totals;
    for (const auto& [offsets, registers] : accumulators_) {
      std::vector<int64_t> stored = offsets;
      std::fill(stored.begin() + static_cast<ptrdiff_t>(stored_axes_), stored.end(), 0);
      const Tuple values = accumulation_.snapshot(registers);
      const auto [total, is_first] = totals.emplace(stored, values);
      if (!is_first) total->second = accumulation_.merge(total->second, values);
    }
    if (reduces_lanes()) {
      for (auto& [offsets, total] : totals) total = accumulation_.merge_lanes(total);
    }
    return totals;
  }

  void finish(Tile tile) {
    std::map<std::vector<int64_t>, Tuple> totals = merge_accumulators();
    if (reduces_lanes()) tile.vector_axis.reset();
    const std::vector<TilePoint> points = stored_points(tile);
    const auto store_results = [&] {
      std::map<std::vector<int64_t>, Expr> results;
      for (const auto& [offsets, total] : totals) results[offsets] = accumulation_.result(total);
      const auto result_at = [&](const TilePoint& point) { return results.at(point.offsets); };
      TileEvaluator evaluator(tile, builder_, result_at);
      evaluator.store(flat_.destination, points, [&](const TilePoint& point) {
        return flat_.epilogue ? evaluator.value_to_store(*flat_.epilogue, point, flat_.may_flush)
                              : result_at(point);
      });
    };
    if (!partial_) return store_results();
    for (auto& [offsets, total] : totals) total = accumulation_.new_registers(total);
    builder_.branch(~partial_->is_first, [&] {
      TileEvaluator evaluator(tile, builder_);
      for (const TilePoint& point : points) {
        const Tuple& total = totals.at(point.offsets);
        Tuple earlier = partial_->destinations;
        for (Expr& each : earlier) each = evaluator.value(each, point);
        accumulation_.assign(total, accumulation_.merge(earlier, accumulation_.snapshot(total)));
      }
    });
    for (auto& [offsets, total] : totals) total = accumulation_.snapshot(total);
    builder_.branch(partial_->is_last, store_results, [&] {
      for (size_t n = 0; n < partial_->destinations.size(); ++n) {
        TileEvaluator(tile, builder_)
            .store(partial_->destinations[n], points,
                   [&](const TilePoint& point) { return totals.at(point.offsets)[n]; });
      }
    });
  }

  const Nest& nest_;
  const NestPlan& plan_;
  const FlatNest& flat_;
  const std::optional<PartialResults>& partial_;
  const std::vector<Lookahead>& lookaheads_;
  LoopBuilder& builder_;
  Arithmetic math_;
  Accumulation accumulation_;
  size_t stored_axes_;
  Expr term_;  ///< Of the reduction, in the tile being emitted.
  std::map<std::vector<int64_t>, Tuple> accumulators_;
  std::optional<TileRegisters> tile_registers_;
  bool sums_in_runs_ = false;
};

}  // namespace

void emit_register_tile(const Nest& nest, const NestPlan& plan, const FlatNest& flat,
                        const Region& region, const std::optional<PartialResults>& partial,
                        const std::vector<Lookahead>& lookaheads, LoopBuilder& builder) {
  TileEmitter(nest, plan, flat, partial, lookaheads, builder).emit(region);
}

}  // namespace hone
