#include "compiler/backends/gpu/lower/evaluator.h"

#include <utility>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"

namespace hone::gpu {
namespace {

std::vector<std::string> names_of(const std::vector<Positions>& axes) {
  std::vector<std::string> names;
  for (const Positions& each : axes) names.push_back(each.axis);
  return names;
}

std::vector<int64_t> counts_of(const std::vector<Positions>& axes) {
  std::vector<int64_t> counts;
  for (const Positions& each : axes) counts.push_back(std::ssize(each.indices));
  return counts;
}

std::vector<TilePoint> points_of(const std::vector<Positions>& axes) {
  std::vector<TilePoint> points(1);
  for (const int64_t count : counts_of(axes)) {
    std::vector<TilePoint> longer;
    for (const TilePoint& point : points) {
      for (int64_t offset = 0; offset < count; ++offset)
        longer.emplace_back(point).offsets.push_back(offset);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace

void add_run(Positions& positions, const Expr& first, int64_t run, const Expr& extent,
             const LoopBuilder& builder) {
  // Moving back by whole runs keeps neighbours together, and keeps each point's place in its run.
  const Expr number = builder.simplify(first / run);
  const bool ends_whole = builder.simplify(extent % run) == 0;
  for (int64_t offset = 0; offset < run; ++offset) {
    const bool moves_by_runs = ends_whole || builder.bounds(extent).low > offset;
    const Expr last_run = builder.simplify((extent - 1 - (ends_whole ? run - 1 : offset)) / run);
    positions.indices.push_back(
        builder.simplify(moves_by_runs ? minimum(number, maximum(last_run, 0)) * run + offset
                                       : minimum(first + offset, maximum(extent - 1, 0))));
    positions.exist.push_back(builder.simplify(moves_by_runs ? less_equal(number, last_run)
                                                             : less(first + offset, extent)));
  }
}

Evaluator::Evaluator(Launching& launch, std::vector<Positions> axes, std::vector<Expr> accumulators)
    : ExpressionLowering(
          launch.builder, names_of(axes), counts_of(axes),
          [this](const TilePoint& point) { return accumulators_.at(&point - points_.data()); }),
      origins_(launch.origins),
      positions_(std::move(axes)),
      points_(points_of(positions_)),
      accumulators_(std::move(accumulators)) {}

Evaluator::Points Evaluator::all_points() const {
  Points all;
  for (const TilePoint& point : points_) all.push_back(&point);
  return all;
}

std::vector<Expr> Evaluator::values(const Expr& expr) { return values_at(expr, all_points()); }

std::vector<Expr> Evaluator::exist(size_t first_axis) const {
  std::vector<Expr> results;
  for (const TilePoint& point : points_) {
    Expr& so_far = results.emplace_back(boolean(true));
    for (size_t axis = first_axis; axis < positions_.size(); ++axis) {
      const Expr& exists = positions_[axis].exist[point.offsets[axis]];
      if (so_far == boolean(true) || exists == boolean(false)) {
        so_far = exists;
      } else if (exists != boolean(true) && so_far != boolean(false)) {
        so_far = so_far & exists;
      }
    }
  }
  return results;
}

void Evaluator::store(const Expr& destination, std::span<const Expr> values,
                      const Expr& condition) {
  std::vector<Element> stored = locate(destination);
  const std::vector<Expr> existing = exist();
  for (size_t i = 0; i < stored.size(); ++i)
    stored[i].guard = builder_.simplify(condition & existing[i] & stored[i].guard);
  write_elements(builder_, destination->name, destination->dtype, stored, values);
}

Expr Evaluator::lower_index(const Expr& index, const TilePoint& point) {
  Bindings position;
  for (size_t axis = 0; axis < positions_.size(); ++axis)
    position.emplace(positions_[axis].axis, positions_[axis].indices[point.offsets[axis]]);
  return builder_.simplify(substitute(index, position));
}

std::vector<Expr> Evaluator::lower_read(const Expr& access, const Points& points) {
  return read_elements(builder_, access->name, access->dtype, elements(access, points));
}

/// Leaves the arithmetic unbound, so that the distances between elements stay plain to see.
std::vector<Expr> Evaluator::indices(const Expr& index, const Points& points) {
  std::vector<Expr> results;
  if (dependence(index).is_index) {
    for (const TilePoint* point : points) results.push_back(lower_index(index, *point));
    return results;
  }
  if (!is_arithmetic(index) || is_unary(index->op)) return values_at(index, points);
  results = indices(index[0], points);
  const std::vector<Expr> second = indices(index[1], points);
  for (size_t i = 0; i < points.size(); ++i) results[i] = binary(index->op, results[i], second[i]);
  return results;
}

std::vector<Element> Evaluator::elements(const Expr& access, const Points& points) {
  const std::vector<Expr> flat = indices(access[0], points);
  const std::vector<Expr> guards = values_at(access[1], points);
  const auto origin = origins_.find(access->name);
  std::vector<Element> elements;
  for (size_t i = 0; i < points.size(); ++i)
    elements.push_back({origin == origins_.end() ? flat[i] : flat[i] - origin->second, guards[i]});
  return elements;
}

}  // namespace hone::gpu
