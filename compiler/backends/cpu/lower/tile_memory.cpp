#include <algorithm>
#include <bit>
#include <set>

#include "compiler/backends/cpu/lower/lane_walk.h"
#include "compiler/backends/cpu/lower/tile_evaluator.h"
#include "compiler/backends/cpu/space/core_cost.h"
#include "compiler/kernel/polynomial.h"

// Each access takes the cheapest way that its stride across the lanes allows: a scalar, a row,
// a shuffle of a few neighbouring rows, a transposed block of rows, and last of all a gather or
// scatter.
namespace hone {

std::optional<Expr> TileEvaluator::as_scalar(const Expr& index, const TilePoint& point) {
  if (dependence(index).is_index) return index_at(index, point);
  if (is_arithmetic(index) && !is_unary(index->op)) {
    const std::optional<Expr> a = as_scalar(index[0], point);
    const std::optional<Expr> b = as_scalar(index[1], point);
    return a && b ? std::optional(binary(index->op, *a, *b)) : std::nullopt;
  }
  const Expr loaded = value(index, point);
  return loaded->lanes == 1 ? std::optional(loaded) : std::nullopt;
}

std::optional<TileEvaluator::Address> TileEvaluator::address_of(const Expr& index,
                                                                const TilePoint& point) {
  const std::optional<Expr> scalar = as_scalar(index, point);
  return scalar ? split_lanes(*scalar) : std::nullopt;
}

/// Neighbouring accesses then differ by a constant alone, which addressing modes add for free.
Expr TileEvaluator::common_base(const Expr& index) {
  const Polynomial sum(index);
  const Expr base = builder_.bind_sum(sum.without_constant());
  return sum.constant() == 0 ? base : base + sum.constant();
}

Guard TileEvaluator::guard_of(const Expr& condition, const TilePoint& point) {
  Guard guard;
  const std::function<void(const Expr&)> add = [&](const Expr& part) {
    if (part->op == Op::bit_and) {
      add(part[0]);
      add(part[1]);
      return;
    }
    const Expr holds = value(part, point);
    if (holds == boolean(true)) return;
    std::optional<Expr>& so_far = holds->lanes == 1 ? guard.scalar : guard.vector;
    so_far = so_far ? math_.apply(Op::bit_and, *so_far, holds) : holds;
  };
  add(condition);
  return guard;
}

Guard TileEvaluator::within_tile(Guard guard, const TilePoint& point) {
  if (const std::optional<Expr> live = tail_mask(point, tile_.lanes))
    guard.vector = guard.vector ? math_.apply(Op::bit_and, *guard.vector, *live) : live;
  return guard;
}

Expr TileEvaluator::lanes_of(const Guard& guard) {
  const Expr mask = math_.spread(guard.vector.value_or(boolean(true)), tile_.lanes);
  return guard.scalar ? math_.apply(Op::bit_and, mask, *guard.scalar) : mask;
}

/// The point whose lanes run `along` another axis, through lane `lane` of `point`.
TilePoint TileEvaluator::row_of(TilePoint point, size_t along, int lane) const {
  point.offsets[point.lane_axis.value()] += lane;
  point.offsets[along] -= point.offsets[along] % tile_.lanes;
  point.lane_axis = along;
  return point;
}

std::optional<size_t> TileEvaluator::transposing_axis(const Expr& index, const TilePoint& point) {
  if (point.lane_axis != tile_.vector_axis || tile_.live_lanes || !dependence(index).is_index)
    return std::nullopt;
  for (size_t axis = 0; axis < tile_.axes.size(); ++axis) {
    if (tile_.size[axis] < 2 || point.lane_axis == axis) continue;
    // It must hold in every block along the axis, since stores are all transposed or not at all.
    if (is_consecutive_along(index, tile_.axes[axis])) return axis;
  }
  return std::nullopt;
}

Expr TileEvaluator::load(const Expr& access, const TilePoint& point) {
  const DType dtype = storage_type(access->dtype);
  const std::optional<Address> address = address_of(access[0], point);
  const int64_t stride = address ? address->stride : -1;
  if (stride < 0 || stride > 2) {
    const std::optional<size_t> along = transposing_axis(access[0], point);
    if (along && (stride != tile_.size[*along] || stride > most_shuffled_rows))
      return load_transposed(access, point, *along);
  }
  const Guard guard = guard_of(access[1], point);
  if (address && stride == 0 && !guard.vector) {
    return builder_.bind(read(access->name, dtype, 1, common_base(address->first), guard));
  }
  if (address && stride == 1) {
    const Guard live = within_tile(guard, point);
    return builder_.bind(read(access->name, dtype, tile_.lanes, common_base(address->first), live));
  }
  return load_unevenly(access, point, guard);
}

Expr TileEvaluator::load_unevenly(const Expr& access, const TilePoint& point, const Guard& guard) {
  const DType dtype = storage_type(access->dtype);
  const std::optional<Expr> index = as_scalar(access[0], point);
  if (const auto nearby = index ? load_nearby(access, *index, point, guard) : std::nullopt)
    return *nearby;
  const Guard live = within_tile(guard, point);
  const auto gathered = [&](const Expr& indices) {
    return builder_.bind(
        gather(access->name, dtype, math_.spread(indices, tile_.lanes), lanes_of(live)));
  };
  const std::optional<StraightWalk> walk =
      index ? straight_walk(*index, lane_, tile_.lanes_at(point), builder_) : std::nullopt;
  if (!index || !walk) return gathered(value(access[0], point));
  const Expr result = builder_.new_register(broadcast(integer_constant(dtype, 0), tile_.lanes));
  // What `value` gives is remembered beyond the branch, so its arms do without.
  builder_.branch(
      walk->holds,
      [&] {
        const Expr row = read(access->name, dtype, tile_.lanes, common_base(walk->first), live);
        builder_.add({Assign{result, row}});
      },
      [&] { builder_.add({Assign{result, gathered(vectorize(*index))}}); });
  return builder_.snapshot(result);
}

/// Shuffles the few rows that cover the lanes' elements. No row reaches past those, so the last may
/// overlap the one before.
std::optional<Expr> TileEvaluator::load_nearby(const Expr& access, const Expr& index,
                                               const TilePoint& point, Guard guard) {
  constexpr int64_t most_distance = 1 << 20;
  const int lanes = tile_.lanes;
  const auto offsets = lane_offsets(index, lane_, tile_.lanes_at(point), builder_);
  if (!offsets) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(*offsets);
  if (lowest < -most_distance || highest > most_distance) return std::nullopt;
  // An element is masked as its first lane is, which serves later lanes only in a tail.
  const std::set distinct(offsets->begin(), offsets->end());
  if (guard.vector && distinct.size() < std::max<size_t>(offsets->size(), 2)) return std::nullopt;
  if (tile_.live_lanes && lowest == highest) return std::nullopt;

  const auto span = static_cast<int>(highest - lowest + 1);
  const int width = std::min(lanes, static_cast<int>(std::bit_floor(static_cast<unsigned>(span))));
  std::vector<int> starts;
  for (const int64_t offset : distinct) {
    const auto position = static_cast<int>(offset - lowest);
    if (starts.empty() || position >= starts.back() + width)
      starts.push_back(std::min(position, span - width));
  }
  if (std::ssize(starts) > most_shuffled_rows) return std::nullopt;
  if (tile_.live_lanes) guard = within_tile(guard, point);
  const Expr first = builder_.simplify(substitute(index, {{lane_->name, 0}})) + lowest;
  std::vector<Expr> rows;
  std::vector<int> positions(lanes, -1);
  for (const int start : starts) {
    std::vector<int> owners(width, lanes);
    for (auto lane = static_cast<int>(offsets->size()); lane-- > 0;) {
      const auto position = static_cast<int>((*offsets)[lane] - lowest) - start;
      if (position < 0 || position >= width) continue;
      owners[position] = lane;
      positions[lane] = static_cast<int>(rows.size()) * width + position;
    }
    Guard row_guard{guard.scalar};
    if (guard.vector) {
      row_guard.vector =
          builder_.bind(shuffle_lanes(*guard.vector, broadcast(boolean(false), lanes), owners));
    }
    rows.push_back(builder_.bind(read(access->name, storage_type(access->dtype), width,
                                      common_base(first + start), row_guard)));
  }
  return width == 1 ? rows[0] : pick_lanes(rows, positions, builder_);
}

Expr TileEvaluator::load_transposed(const Expr& access, const TilePoint& point, size_t along) {
  const Key key = key_of(access, row_of(point, along, 0));
  auto block = transpositions_.find(key);
  if (block == transpositions_.end()) {
    std::vector<Expr> rows;
    rows.reserve(tile_.lanes);
    for (int lane = 0; lane < tile_.lanes_at(point); ++lane) {
      rows.push_back(math_.spread(load(access, row_of(point, along, lane)), tile_.lanes));
    }
    block = transpositions_.emplace(key, Transposition(rows, tile_.lanes, builder_)).first;
  }
  return block->second.column(static_cast<int>(point.offsets[along] % tile_.lanes));
}

std::optional<Expr> TileEvaluator::runs(const Expr& access, const TilePoint& point, size_t along,
                                        int length) {
  const std::optional<Address> address = address_of(access[0], point);
  if (!address || (address->stride != 0 && address->stride != length) ||
      builder_.simplify(tile_.begin[along] % length) != 0 ||
      (dependence(access[1]).axes >> along & 1) != 0) {
    return std::nullopt;
  }
  Guard guard = guard_of(access[1], point);
  if (guard.vector) return std::nullopt;
  const int64_t count = tile_.size[along] - point.offsets[along];
  // LLVM would broadcast a masked pair of 16-bit floats in five steps.
  if (address->stride == 0 && count == 1 && length == 2 && is_half(access->dtype)) {
    const Expr last = read(access->name, DType::u16, 1, common_base(address->first), guard);
    return regroup(DType::u16, cast(DType::u32, last));
  }
  // What varies along the lanes is packed, so there is room to read whole runs and whole vectors.
  if (address->stride == 0 && count < length) {
    guard.vector =
        math_.apply(Op::less, lane_index(DType::i32, length), integer_constant(DType::i32, count));
  }
  const int elements = address->stride == 0 ? length : length * tile_.lanes;
  return read(access->name, storage_type(access->dtype), elements, common_base(address->first),
              guard);
}

void TileEvaluator::store(const Expr& destination, const std::vector<TilePoint>& points,
                          const PointValues& values) {
  const PointValues stored = [&](const TilePoint& point) {
    const Expr given = values(point);
    const bool is_ready = given->dtype == storage_type(destination->dtype);
    return math_.spread(is_ready ? given : math_.to_storage(destination->dtype, given),
                        point.lane_axis ? tile_.lanes : 1);
  };
  for (const TilePoint& point : points) {
    const std::optional<Address> address = address_of(destination[0], point);
    const bool is_row = address && (address->stride == 1 || !point.lane_axis);
    if (const auto along = is_row ? std::nullopt : transposing_axis(destination[0], point)) {
      if (point.offsets[*along] % tile_.lanes == 0)
        store_transposed(destination, point, *along, stored);
      continue;
    }
    const Expr result = stored(point);
    const Expr index = is_row ? common_base(address->first)
                              : math_.spread(value(destination[0], point), result->lanes);
    builder_.add({Write{destination->name, index, result, tail_mask(point, tile_.lanes)}});
  }
}

void TileEvaluator::store_transposed(const Expr& destination, const TilePoint& point, size_t along,
                                     const PointValues& stored) {
  const int count = tile_.lanes_at(row_of(point, along, 0));
  const auto width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
  std::vector<Expr> vectors;
  for (TilePoint next = point; std::cmp_less(vectors.size(), count); ++next.offsets[along]) {
    vectors.push_back(stored(next));
  }
  const std::optional<Address> address = address_of(destination[0], point);
  if (address && address->stride == count && count <= most_shuffled_rows) {
    store_interleaved(destination, address->first, point, vectors);
    return;
  }
  Transposition block(vectors, width, builder_);
  for (int lane = 0; lane < tile_.lanes_at(point); ++lane) {
    const TilePoint row = row_of(point, along, lane);
    const Expr column = block.column(lane);
    const Expr index = common_base(address_of(destination[0], row).value().first);
    builder_.add({Write{destination->name, index, column, tail_mask(row, width)}});
  }
}

/// The transposed rows lie end to end, so they are written as whole vectors.
void TileEvaluator::store_interleaved(const Expr& destination, const Expr& first,
                                      const TilePoint& point, const std::vector<Expr>& vectors) {
  const int lanes = tile_.lanes;
  const auto count = static_cast<int>(vectors.size());
  const int total = count * tile_.lanes_at(point);
  for (int start = 0; start < total; start += lanes) {
    std::vector<int> positions(lanes);
    for (int i = 0; i < lanes; ++i)
      positions[i] = (start + i) % count * lanes + (start + i) / count;
    std::optional<Expr> mask;
    if (total - start < lanes) {
      mask = math_.apply(Op::less, lane_index(DType::i32, lanes),
                         integer_constant(DType::i32, total - start));
    }
    const Expr row = pick_lanes(vectors, positions, builder_);
    builder_.add({Write{destination->name, common_base(first + start), row, mask}});
  }
}

}  // namespace hone
