#include "compiler/schedule/access.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "compiler/kernel/polynomial.h"

namespace hone {

bool Access::is_packable() const {
  // Two axes are fine when one steps over all of the other, as a head does over its features, and a
  // transposed convolution's tap over its phases.
  const auto is_plain = [](const Dimension& dimension) {
    if (dimension.terms.size() != 2) return dimension.is_regular && dimension.terms.size() < 2;
    const auto steps_over = [](const Term& outer, const Term& inner) {
      return std::abs(outer.scale) >= std::abs(inner.scale) * static_cast<double>(inner.extent);
    };
    const Term &first = dimension.terms[0], &second = dimension.terms[1];
    return dimension.is_regular && (steps_over(first, second) || steps_over(second, first));
  };
  // Loads that take each element of a line in turn share one copy.
  const auto spreads = [](const Dimension& each) {
    return each.lowest_offset != each.highest_offset;
  };
  const auto line = std::ranges::find_if(dimensions, spreads);
  const bool reads_a_line = is_constant && std::ranges::count_if(dimensions, spreads) == 1 &&
                            line->terms.empty() && line->extent == copies;
  return role == Role::operand && (copies == 1 || reads_a_line) &&
         std::ranges::all_of(dimensions, is_plain);
}

void add_work(std::vector<Work>& work, AxisSet axes, double instructions) {
  auto same = std::ranges::find(work, axes, &Work::axes);
  if (same == work.end()) same = work.insert(same, {axes, 0});
  same->instructions += instructions;
}

int64_t planned_extent(const Expr& extent, const Bindings& sizes) {
  constexpr int64_t moderate_size = 64;
  if (const auto known = extent.as_integer()) return std::max<int64_t>(*known, 1);
  Bindings all = sizes;
  for (const std::string& size : variables_of(extent)) all.emplace(size, moderate_size);
  return std::max<int64_t>(simplify(substitute(extent, all)).as_integer().value_or(moderate_size),
                           1);
}

AccessAnalysis::AccessAnalysis(std::vector<Axis> axes, std::vector<int64_t> extents, Bindings sizes,
                               std::string accumulator)
    : axes_(std::move(axes)),
      extents_(std::move(extents)),
      sizes_(std::move(sizes)),
      accumulator_(std::move(accumulator)) {}

std::optional<size_t> AccessAnalysis::find_axis(const std::string& name) const {
  const auto found = std::ranges::find(axes_, name, &Axis::name);
  if (found == axes_.end()) return std::nullopt;
  return found - axes_.begin();
}

AxisSet AccessAnalysis::axes_of(const Expr& expr) {
  if (expr->op == Op::load && expr->name == accumulator_) return ~AxisSet{0};
  if (expr->op == Op::variable) {
    const std::optional<size_t> axis = find_axis(expr->name);
    return axis ? only(*axis) : 0;
  }
  if (const auto found = axes_of_.find(expr); found != axes_of_.end()) return found->second;
  AxisSet axes = 0;
  for (const Expr& arg : expr->args) axes |= axes_of(arg);
  return axes_of_[expr] = axes;
}

/// A product such as `i * n` moves evenly, by a step that is known for the planned sizes.
std::optional<Access::Term> AccessAnalysis::axis_times_sizes(const std::vector<Expr>& atoms) {
  std::optional<size_t> axis;
  double scale = 1;
  for (const Expr& atom : atoms) {
    if (axes_of(atom) == 0 && is_data_free(atom)) {
      scale *= static_cast<double>(planned_extent(atom, sizes_));
    } else if (atom->op == Op::variable && !axis) {
      axis = find_axis(atom->name);
    } else {
      return std::nullopt;
    }
  }
  return axis ? std::optional(Access::Term{*axis, scale, extents_[*axis]}) : std::nullopt;
}

/// Adds the terms of `index` * `scale`. Returns the axes that move it unevenly.
AxisSet AccessAnalysis::add_terms(const Expr& index, double scale, Access::Dimension& dimension) {
  AxisSet uneven = 0;
  const Polynomial sum(index);
  for (const Polynomial::Term& term : sum.terms()) {
    const Expr& atom = term.atoms[0];
    const double factor = scale * static_cast<double>(term.coefficient);
    AxisSet axes = 0;
    for (const Expr& each : term.atoms) axes |= axes_of(each);
    const bool is_alone = term.atoms.size() == 1;
    if (is_alone && atom->op == Op::variable && axes != 0) {
      const auto axis = static_cast<size_t>(std::countr_zero(axes));
      dimension.terms.push_back({axis, factor, extents_[axis]});
      continue;
    }
    uneven |= axes;
    if (is_alone && atom->op == Op::div && atom[1].as_integer().value_or(0) > 0) {
      add_terms(atom[0], factor / static_cast<double>(atom[1]->integer), dimension);
    } else if (const std::optional<Access::Term> scaled = axis_times_sizes(term.atoms)) {
      dimension.terms.push_back({scaled->axis, factor * scaled->scale, scaled->extent});
    } else if (axes != 0 || !is_data_free(atom)) {
      dimension.is_regular = false;
    }
  }
  return uneven;
}

std::optional<Access::Walk> AccessAnalysis::walk_of(const Expr& index, size_t axis) {
  const int64_t extent = extents_[axis];
  const int64_t whole = axes_[axis].extent.as_integer() ? extent : 0;
  Access::Walk walk{axis, 1, extent};
  bool is_short = true;
  for_each_node(index, [&](const Expr& node) {
    const Op op = node->op;
    if (!has(axes_of(node), axis) || op == Op::variable || op == Op::add || op == Op::sub) return;
    const int64_t constant = is_binary(op) ? node[1].as_integer().value_or(0) : 0;
    const bool divides = (op == Op::div || op == Op::mod) && constant > 0 && constant <= extent;
    const bool bends = op == Op::mod || op == Op::min || op == Op::max;
    is_short = is_short && is_data_free(node) &&
               (divides || bends || (op == Op::mul && std::abs(constant) <= 2 && constant != 0));
    if (!is_short || op == Op::mul) return;
    // A clamp has two ends, which fall anywhere in a vector.
    walk.run = std::min(walk.run, op == Op::div ? 0 : divides ? constant : extent / 2 | 1);
    if (variables_of(node).size() > 1 || walk.period == 0) {
      walk.period = 0;
    } else {
      walk.period = divides && walk.period <= extent / constant ? walk.period * constant : whole;
    }
  });
  return is_short ? std::optional(walk) : std::nullopt;
}

Access AccessAnalysis::access_of(const Expr& load, const Shape& shape) {
  Access access{.tensor = load->name, .element_bytes = byte_size(load->dtype)};
  access.dimensions.resize(shape.size());
  access.strides.assign(axes_.size(), 0);
  int64_t stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    Access::Dimension& dimension = access.dimensions[d];
    dimension.extent = planned_extent(shape[d], sizes_);
    dimension.lowest_offset = dimension.highest_offset = Polynomial(load[d]).constant();
    // Sixteen values of `(i + 1) / 2` reach nine elements, and not eight.
    if (load[d]->op == Op::div && load[d][1].as_integer().value_or(0) > 1 &&
        Polynomial(load[d][0]).constant() % load[d][1]->integer != 0)
      ++dimension.highest_offset;
    const AxisSet uneven = add_terms(load[d], 1, dimension);
    for (const Access::Term& term : dimension.terms) {
      if (auto& known = access.strides[term.axis]) *known += std::llround(term.scale) * stride;
    }
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (has(uneven, axis)) access.strides[axis].reset();
    }
    access.axes |= axes_of(load[d]);
    std::erase_if(access.walks,
                  [&](const Access::Walk& walk) { return has(axes_of(load[d]), walk.axis); });
    for (size_t axis = 0; d + 1 == shape.size() && axis < axes_.size(); ++axis) {
      if (const auto walk = has(uneven, axis) ? walk_of(load[d], axis) : std::nullopt)
        access.walks.push_back(*walk);
    }
    access.is_guarded = access.is_guarded || !is_always_in_bounds(load[d], shape[d], axes_);
    stride *= dimension.extent;
  }
  return access;
}

std::optional<int64_t> AccessAnalysis::uneven_step(const Expr& index, size_t axis) const {
  Bindings point;
  for (const std::string& name : variables_of(index))
    point[name] = planned_extent(variable(name), sizes_);
  for (const Axis& each : axes_) point[each.name] = 0;
  const Expr first = cast(DType::i64, substitute(index, point));
  point[axes_[axis].name] = 1;
  return simplify(cast(DType::i64, substitute(index, point)) - first).as_integer();
}

std::vector<std::optional<int64_t>> AccessAnalysis::first_steps(const Expr& index) {
  Access::Dimension dimension;
  const AxisSet uneven =
      index->dtype == DType::i64 ? add_terms(index, 1, dimension) : axes_of(index);
  std::vector<std::optional<int64_t>> steps(axes_.size(), 0);
  for (const Access::Term& term : dimension.terms) steps[term.axis] = std::llround(term.scale);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (has(uneven, axis)) steps[axis] = uneven_step(index, axis);
  }
  return steps;
}

bool AccessAnalysis::is_aligned_run(const Expr& index, const Expr& guard, size_t axis,
                                    int64_t lanes) const {
  const std::string& name = axes_[axis].name;
  if (simplify(axes_[axis].extent % lanes) != 0) return false;
  Ranges ranges = ranges_of(axes_);
  if (ranges.contains(name)) ranges[name].high /= lanes;
  const auto at = [&](const Expr& expr, int64_t lane) {
    return simplify(substitute(expr, {{name, variable(name) * lanes + lane}}), ranges);
  };
  const Polynomial first(at(index, 0));
  const auto is_aligned = [&](const Polynomial::Term& term) {
    return term.coefficient % lanes == 0;
  };
  return first.constant() % lanes == 0 && std::ranges::all_of(first.terms(), is_aligned) &&
         Polynomial(at(index, lanes - 1)) - first == Polynomial(lanes - 1) &&
         at(guard, 0) == at(guard, lanes - 1);
}

}  // namespace hone
