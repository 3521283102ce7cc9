#include "compiler/backends/gpu/lower/evaluator.h"

#include <algorithm>
#include <numeric>

#include "compiler/kernel/polynomial.h"
#include "compiler/loops/gpu_program.h"
#include "compiler/loops/vector_expr.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone::gpu {

void add_run(Positions& positions, const Expr& first, int64_t run, const Expr& extent,
             const LoopBuilder& builder) {
  // Moving back by whole runs keeps neighbours together, and keeps each point's place in its run.
  const Expr number = builder.simplify(first / run);
  const bool ends_whole = builder.simplify(extent % run) == 0;
  for (int64_t offset = 0; offset < run; ++offset) {
    const bool moves_by_runs = ends_whole || builder.bounds(extent).low > offset;
    const Expr last_run = builder.simplify((extent - 1 - (ends_whole ? run - 1 : offset)) / run);
    positions.places.push_back(
        builder.simplify(moves_by_runs ? minimum(number, maximum(last_run, 0)) * run + offset
                                       : minimum(first + offset, maximum(extent - 1, 0))));
    positions.exist.push_back(builder.simplify(moves_by_runs ? less_equal(number, last_run)
                                                             : less(first + offset, extent)));
  }
}

Evaluator::Evaluator(Launching& launch, std::vector<Positions> axes, std::vector<Expr> accumulators)
    : launch_(launch),
      math_(launch.builder),
      axes_(std::move(axes)),
      strides_(axes_.size()),
      accumulators_(std::move(accumulators)) {
  if (axes_.size() > limits::stage_axes)
    throw InputError("a stage has {} axes; the limit is 64", axes_.size());
  size_t count = 1;
  for (size_t axis = axes_.size(); axis-- > 0; count *= axes_[axis].places.size())
    strides_[axis] = count;
  all_.resize(count);
  std::iota(all_.begin(), all_.end(), 0);
}

size_t Evaluator::digit(size_t point, size_t axis) const {
  return point / strides_[axis] % axes_[axis].places.size();
}

std::vector<Expr> Evaluator::values(const Expr& expr) { return at(expr, all_); }

std::vector<Expr> Evaluator::exist(size_t first_axis) const {
  std::vector<Expr> all(all_.size(), boolean(true));
  for (const size_t point : all_) {
    for (size_t axis = first_axis; axis < axes_.size(); ++axis) {
      const Expr& exists = axes_[axis].exist[digit(point, axis)];
      if (all[point] == boolean(true) || exists == boolean(false)) {
        all[point] = exists;
      } else if (exists != boolean(true) && all[point] != boolean(false)) {
        all[point] = all[point] & exists;
      }
    }
  }
  return all;
}

void Evaluator::store(const Expr& place, std::span<const Expr> values, const Expr& condition) {
  std::vector<Element> places = elements(place, all_);
  const std::vector<Expr> existing = exist();
  for (const size_t point : all_) {
    Expr& guard = places[point].guard;
    guard = launch_.builder.simplify(condition & existing[point] & guard);
  }
  write_elements(launch_.builder, place->name, place->dtype, places, values);
}

Evaluator::Node& Evaluator::node_of(const Expr& expr) {
  if (const auto found = nodes_.find(expr); found != nodes_.end()) return found->second;
  Node node{0, (expr->dtype == DType::i64 || expr->dtype == DType::boolean) &&
                   expr->op != Op::read && expr->op != Op::checked && !is_unwieldy(expr)};
  if (expr->op == Op::load) node = {~uint64_t{0}, false};
  if (expr->op == Op::variable) {
    const auto axis = std::ranges::find(axes_, expr->name, &Positions::axis);
    if (axis != axes_.end()) node.axes = uint64_t{1} << (axis - axes_.begin());
  }
  for (const Expr& arg : expr->args) {
    const Node& part = node_of(arg);
    node.axes |= part.axes;
    node.is_index = node.is_index && part.is_index;
  }
  return nodes_.emplace(expr, std::move(node)).first->second;
}

std::vector<Expr> Evaluator::at(const Expr& expr, const Points& points) {
  Node& node = node_of(expr);
  Points alike;  // For each point, the first that has the same value.
  Points missing;
  for (const size_t point : points) {
    size_t& first = alike.emplace_back(0);
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      first += (node.axes >> axis & 1) * digit(point, axis) * strides_[axis];
    if (node.values.try_emplace(first).second) missing.push_back(first);
  }
  if (!missing.empty()) {
    const std::vector<Expr> found = node.is_index ? indices(expr, missing) : compute(expr, missing);
    for (size_t i = 0; i < missing.size(); ++i)
      node.values[missing[i]] = launch_.builder.bind(found[i]);
  }
  std::vector<Expr> values;
  for (const size_t point : alike) values.push_back(node.values.at(point));
  return values;
}

/// Leaves the arithmetic unbound, so that the distances between elements stay plain to see.
std::vector<Expr> Evaluator::indices(const Expr& index, const Points& points) {
  std::vector<Expr> results;
  if (node_of(index).is_index) {
    for (const size_t point : points) {
      Bindings place;
      for (size_t axis = 0; axis < axes_.size(); ++axis)
        place.emplace(axes_[axis].axis, axes_[axis].places[digit(point, axis)]);
      results.push_back(launch_.builder.simplify(substitute(index, place)));
    }
    return results;
  }
  if (!is_arithmetic(index) || is_unary(index->op)) return at(index, points);
  results = indices(index[0], points);
  const std::vector<Expr> second = indices(index[1], points);
  for (size_t i = 0; i < points.size(); ++i) results[i] = binary(index->op, results[i], second[i]);
  return results;
}

std::vector<Element> Evaluator::elements(const Expr& read, const Points& points) {
  const std::vector<Expr> places = indices(read[0], points);
  const std::vector<Expr> guards = at(read[1], points);
  const auto origin = launch_.origins.find(read->name);
  std::vector<Element> elements;
  for (size_t i = 0; i < points.size(); ++i) {
    elements.push_back(
        {origin == launch_.origins.end() ? places[i] : places[i] - origin->second, guards[i]});
  }
  return elements;
}

std::vector<Expr> Evaluator::compute(const Expr& expr, const Points& points) {
  if (expr->op == Op::select) return compute_select(expr, points);
  if (expr->op == Op::read)
    return read_elements(launch_.builder, expr->name, expr->dtype, elements(expr, points));
  if (expr->op == Op::add && is_float(expr->dtype)) {
    const size_t side = expr[0]->op == Op::mul ? 0 : 1;
    if (expr[side]->op == Op::mul)
      return at(fma(expr[side][0], expr[side][1], expr[1 - side]), points);
  }
  std::vector<std::vector<Expr>> operands;
  for (const Expr& arg : expr->args) operands.push_back(at(arg, points));
  std::vector<Expr> results;
  for (size_t i = 0; i < points.size(); ++i) {
    std::vector<Expr> args;
    for (const std::vector<Expr>& operand : operands) args.push_back(operand[i]);
    results.push_back(expr->op == Op::load ? accumulators_.at(points[i]) : apply(expr, args));
  }
  return results;
}

std::vector<Expr> Evaluator::compute_select(const Expr& expr, const Points& points) {
  const std::vector<Expr> conditions = at(expr[0], points);
  for (const bool holds : {true, false}) {  // All of an arm's points at once, so that loads join.
    Points needed;
    for (size_t i = 0; i < points.size(); ++i) {
      if (conditions[i] != boolean(!holds)) needed.push_back(points[i]);
    }
    at(expr[holds ? 1 : 2], needed);
  }
  std::vector<Expr> results;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto arm = [&](bool holds) { return at(expr[holds ? 1 : 2], {points[i]})[0]; };
    const std::optional<int64_t> known = conditions[i].as_integer();
    results.push_back(known ? arm(*known != 0)
                            : math_.choose(conditions[i], arm(true), arm(false)));
  }
  return results;
}

Expr Evaluator::apply(const Expr& expr, const std::vector<Expr>& args) const {
  switch (expr->op) {
    case Op::constant:
      return expr->dtype == register_type(expr->dtype) ? expr
                                                       : float_constant(DType::f32, expr->real);
    case Op::checked: {
      // Leaving would strand the block's other threads at a barrier. Reads are guarded instead.
      const Expr outside = less_equal(bitcast(DType::u64, args[1]), bitcast(DType::u64, args[0]));
      launch_.builder.add(
          {Branch{outside & args[2], {{Write{failure_flag, 0, integer_constant(DType::i32, 1)}}}}});
      return args[0];
    }
    case Op::cast:
      return math_.convert(expr->dtype, args[0]);
    case Op::bitcast: {
      const Expr stored = math_.to_storage(expr[0]->dtype, args[0]);
      return math_.from_storage(expr->dtype, math_.reinterpret(storage_type(expr->dtype), stored));
    }
    case Op::fma:
      return math_.multiply_add(args[0], args[1], args[2]);
    default:
      return is_unary(expr->op) ? math_.apply(expr->op, args[0])
                                : math_.apply(expr->op, args[0], args[1]);
  }
}

}  // namespace hone::gpu
