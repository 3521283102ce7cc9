#include "compiler/schedule/profile.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/ragged_tests.h"
#include "compiler/schedule/rewrites.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

/// In instructions that issue as fast as a multiply-add; the polynomials' are counted from
/// lowering.
double instructions_for(const Expr& node) {
  switch (node->op) {
    case Op::constant:
    case Op::variable:
    case Op::load:
    case Op::bitcast:
      return 0;
    case Op::add:
      return node[0]->op == Op::mul || node[1]->op == Op::mul ? 0 : 1;
    case Op::select:
      return is_data_free(node[0]) ? 0 : 1;
    case Op::div:
    case Op::sqrt:
      return 8;
    case Op::exp:
      return 13;
    case Op::tanh:
    case Op::erf:
    case Op::log:
      return 22;
    case Op::pow:
      return node[1]->op == Op::constant && (node[1]->real == 2 || node[1]->real == 3) ? 2 : 100;
    case Op::mod:
    case Op::trunc_div:
    case Op::trunc_mod:
      return 20;
    default:
      return node->op >= Op::sin ? 30 : 1;
  }
}

class Profiler {
 public:
  Profiler(const Structure& structure, const Nest& nest, const Bindings& sizes)
      : structure_(structure), nest_(nest), sizes_(sizes), axes_(nest.axes()) {}

  Profile run() {
    if (axes_.size() > limits::stage_axes)
      throw InputError("stage `{}` has {} axes; the limit is 64", nest_.stage.name, axes_.size());
    for (const Axis& axis : axes_) {
      if (!axis.extent.as_integer()) profile_.symbolic |= only(profile_.names.size());
      profile_.names.push_back(axis.name);
      profile_.extents.push_back(planned_extent(axis.extent, sizes_));
    }
    // The extent is that of the longest row. Most are far shorter, or a bound would not pay.
    constexpr int64_t usual_ragged_extent = 3;
    for (const Expr& test : ragged_tests(nest_.stage, nest_.stage.value)) {
      int64_t& extent = profile_.extents[nest_.find_axis(test[0]->name).value()];
      extent = std::min(extent, usual_ragged_extent);
      profile_.ragged |= axes_of(test);
    }
    profile_.stored_axes = nest_.stage.axes.size();
    if (nest_.stage.kind == Stage::Kind::scan) profile_.scanned_axis = nest_.stage.scan_axis;
    profile_.granules.assign(axes_.size(), 1);
    profile_.product = product_of(structure_, nest_);
    add_expression(nest_.stage.value, Access::Role::operand, profile_.body);
    if (nest_.stage.kind == Stage::Kind::reduce) {
      const Combiner combiner = nest_.stage.combiner;
      const bool fuses = combiner == Combiner::sum && nest_.stage.value->op == Op::mul;
      const bool orders = combiner == Combiner::min || combiner == Combiner::max;
      profile_.body.push_back({~AxisSet{0}, fuses ? 0.0 : orders ? 3.0 : 1.0});
    }
    if (nest_.epilogue) add_expression(*nest_.epilogue, Access::Role::epilogue, profile_.epilogue);
    add_access(load(nest_.tensor, nest_.dtype(), variables_for(nest_.stage.axes)),
               Access::Role::result);
    return profile_;
  }

 private:
  void add_expression(const Expr& expr, Access::Role role, std::vector<Work>& work) {
    // What depends on an axis only through a quotient is shared by neighbouring points.
    const Expr per_point = rewrite(expr, [](const Expr& node) {
      return node->op == Op::div && node[0]->op == Op::variable && node[1]->op == Op::constant
                 ? Expr(0)
                 : node;
    });
    for_each_node(per_point, [&](const Expr& node) {
      if (node->op == Op::equal && node[1]->op == Op::constant) add_granule(node[0]);
      if (is_data_free(node)) return;
      if (node->dtype != DType::i64 || node == per_point) {
        profile_.widest_bytes =
            std::max(profile_.widest_bytes,
                     std::max<int64_t>(byte_size(node->dtype), is_float(node->dtype) ? 4 : 1));
      }
      const AxisSet axes = axes_of(node);
      auto same = std::ranges::find(work, axes, &Work::axes);
      if (same == work.end()) same = work.insert(same, {axes, 0});
      same->instructions += instructions_for(node);
    });
    for (const Expr& access : loads_of(expr)) {
      if (access->name != nest_.stage.name) add_access(access, role);
    }
  }

  void add_granule(const Expr& tested) {
    constexpr int64_t most_cases = 8;
    constexpr int64_t most_points = 64;
    const Expr& name = tested->op == Op::mod ? tested[0] : tested;
    const std::optional<size_t> axis =
        name->op == Op::variable ? nest_.find_axis(name->name) : std::nullopt;
    if (!axis || profile_.is_reduced(*axis) || profile_.scanned_axis == axis) return;
    const int64_t cases =
        (tested->op == Op::mod ? tested[1] : axes_[*axis].extent).as_integer().value_or(0);
    const int64_t points = std::accumulate(profile_.granules.begin(), profile_.granules.end(),
                                           cases, std::multiplies());
    if (cases > 1 && cases <= most_cases && points <= most_points &&
        profile_.granules[*axis] == 1) {
      profile_.granules[*axis] = cases;
    }
  }

  AxisSet axes_of(const Expr& expr) {
    if (expr->op == Op::load && expr->name == nest_.stage.name) return ~AxisSet{0};
    if (expr->op == Op::variable) {
      const std::optional<size_t> axis = nest_.find_axis(expr->name);
      return axis ? only(*axis) : 0;
    }
    if (const auto found = axes_of_.find(expr); found != axes_of_.end()) return found->second;
    AxisSet axes = 0;
    for (const Expr& arg : expr->args) axes |= axes_of(arg);
    return axes_of_[expr] = axes;
  }

  /// A product such as `i * n` moves evenly, by a step that is known for the planned sizes.
  std::optional<Access::Term> axis_times_sizes(const std::vector<Expr>& atoms) {
    std::optional<size_t> axis;
    double scale = 1;
    for (const Expr& atom : atoms) {
      if (axes_of(atom) == 0 && is_data_free(atom)) {
        scale *= static_cast<double>(planned_extent(atom, sizes_));
      } else if (atom->op == Op::variable && !axis) {
        axis = nest_.find_axis(atom->name);
      } else {
        return std::nullopt;
      }
    }
    return axis ? std::optional(Access::Term{*axis, scale}) : std::nullopt;
  }

  /// Adds the terms of `index` * `scale`. Returns the axes that move it unevenly.
  AxisSet add_terms(const Expr& index, double scale, Access::Dimension& dimension) {
    AxisSet uneven = 0;
    const Polynomial sum(index);
    for (const Polynomial::Term& term : sum.terms()) {
      const Expr& atom = term.atoms[0];
      const double factor = scale * static_cast<double>(term.coefficient);
      AxisSet axes = 0;
      for (const Expr& each : term.atoms) axes |= axes_of(each);
      const bool is_alone = term.atoms.size() == 1;
      if (is_alone && atom->op == Op::variable && axes != 0) {
        dimension.terms.push_back({static_cast<size_t>(std::countr_zero(axes)), factor});
        continue;
      }
      uneven |= axes;
      if (is_alone && atom->op == Op::div && atom[1].as_integer().value_or(0) > 0) {
        add_terms(atom[0], factor / static_cast<double>(atom[1]->integer), dimension);
      } else if (const std::optional<Access::Term> scaled = axis_times_sizes(term.atoms)) {
        dimension.terms.push_back({scaled->axis, factor * scaled->scale});
      } else if (axes != 0 || !is_data_free(atom)) {
        dimension.is_regular = false;
      }
    }
    return uneven;
  }

  std::optional<Access::Walk> walk_of(const Expr& index, size_t axis) {
    const int64_t extent = profile_.extents[axis];
    const int64_t whole = has(profile_.symbolic, axis) ? 0 : extent;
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

  void add_access(const Expr& load, Access::Role role) {
    const Shape shape = role == Access::Role::result ? nest_.stage.type().shape
                                                     : structure_.kernel.type_of(load->name).shape;
    Access access{load->name, role, byte_size(load->dtype),
                  structure_.constants.contains(load->name)};
    access.is_scratch =
        structure_.find_producer(load->name) && !structure_.kernel.is_output(load->name);
    access.dimensions.resize(shape.size());
    access.strides.assign(axes_.size(), 0);
    int64_t stride = 1;
    for (size_t d = shape.size(); d-- > 0;) {
      Access::Dimension& dimension = access.dimensions[d];
      dimension.extent = planned_extent(shape[d], sizes_);
      dimension.lowest_offset = dimension.highest_offset = Polynomial(load[d]).constant();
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
    merge_access(std::move(access));
  }

  void merge_access(Access access) {
    for (Access& known : profile_.accesses) {
      if (known.tensor != access.tensor || known.role != access.role || known.axes != access.axes ||
          !std::ranges::equal(known.dimensions, access.dimensions, {}, &Access::Dimension::terms,
                              &Access::Dimension::terms)) {
        continue;
      }
      ++known.copies;
      for (size_t d = 0; d < known.dimensions.size(); ++d) {
        Access::Dimension& dimension = known.dimensions[d];
        dimension.lowest_offset =
            std::min(dimension.lowest_offset, access.dimensions[d].lowest_offset);
        dimension.highest_offset =
            std::max(dimension.highest_offset, access.dimensions[d].highest_offset);
        dimension.is_regular = dimension.is_regular && access.dimensions[d].is_regular;
      }
      return;
    }
    profile_.accesses.push_back(std::move(access));
  }

  const Structure& structure_;
  const Nest& nest_;
  const Bindings& sizes_;
  std::vector<Axis> axes_;
  std::unordered_map<Expr, AxisSet, ExprHash> axes_of_;
  Profile profile_;
};

double points_in(const std::vector<int64_t>& extents, size_t from) {
  double total = 1;
  for (size_t axis = from; axis < extents.size(); ++axis)
    total *= static_cast<double>(extents[axis]);
  return total;
}

}  // namespace

bool Access::is_packable() const {
  const auto is_plain = [](const Dimension& dimension) {
    if (dimension.terms.size() != 2) return dimension.is_regular && dimension.terms.size() < 2;
    // Two axes are fine when one steps over all of the other, as a head does over its features.
    return dimension.is_regular &&
           std::max(dimension.terms[0].scale, dimension.terms[1].scale) >= 8;
  };
  return role == Role::operand && copies == 1 && std::ranges::all_of(dimensions, is_plain);
}

double Profile::points() const { return points_in(extents, 0); }
double Profile::reduced_points() const { return points_in(extents, stored_axes); }

bool Profile::reuses(const Access& access) const {
  constexpr double often = 8;
  double times = 1;
  for (size_t axis = 0; axis < stored_axes; ++axis) {
    if (!has(access.axes, axis)) times *= static_cast<double>(extents[axis]);
  }
  return times >= often;
}

int64_t planned_extent(const Expr& extent, const Bindings& sizes) {
  constexpr int64_t moderate_size = 64;
  if (const auto known = extent.as_integer()) return std::max<int64_t>(*known, 1);
  Bindings all = sizes;
  for (const std::string& size : variables_of(extent)) all.emplace(size, moderate_size);
  return std::max<int64_t>(simplify(substitute(extent, all)).as_integer().value_or(moderate_size),
                           1);
}

Profile profile_of(const Structure& structure, const Nest& nest, const Bindings& sizes) {
  return Profiler(structure, nest, sizes).run();
}

}  // namespace hone
