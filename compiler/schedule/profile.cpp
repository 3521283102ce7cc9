#include "compiler/schedule/profile.h"

#include <algorithm>
#include <numeric>

#include "compiler/kernel/tuple.h"
#include "compiler/schedule/ragged_tests.h"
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
    case Op::tuple:
      return 0;
    case Op::add:
      return node[0]->op == Op::mul || node[1]->op == Op::mul || node[1]->op == Op::dot4 ? 0 : 1;
    case Op::dot4:
      return 1;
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

std::vector<int64_t> planned_extents(const Nest& nest, const Bindings& sizes) {
  std::vector<int64_t> extents;
  for (const Axis& axis : nest.axes()) extents.push_back(planned_extent(axis.extent, sizes));
  // A ragged extent is that of the longest row. Most are far shorter, or a bound would not pay.
  constexpr int64_t usual_ragged_extent = 3;
  for (const Expr& test : ragged_tests(nest.stage, nest.stage.value)) {
    int64_t& extent = extents[nest.find_axis(test[0]->name).value()];
    extent = std::min(extent, usual_ragged_extent);
  }
  return extents;
}

class Profiler {
 public:
  Profiler(const Structure& structure, const Nest& nest, const Bindings& sizes)
      : structure_(structure),
        nest_(nest),
        axes_(nest.axes()),
        profile_{.extents = planned_extents(nest, sizes)},
        analysis_(axes_, profile_.extents, sizes, nest.stage.name) {}

  Profile run() {
    if (axes_.size() > limits::stage_axes)
      throw InputError("stage `{}` has {} axes; the limit is 64", nest_.stage.name, axes_.size());
    for (const Axis& axis : axes_) {
      if (!axis.extent.as_integer()) profile_.symbolic |= only(profile_.names.size());
      profile_.names.push_back(axis.name);
    }
    for (const Expr& test : ragged_tests(nest_.stage, nest_.stage.value))
      profile_.ragged |= analysis_.axes_of(test);
    profile_.stored_axes = nest_.stage.axes.size();
    if (nest_.stage.kind == Stage::Kind::scan) profile_.scanned_axis = nest_.stage.scan_axis;
    profile_.case_counts.assign(axes_.size(), 1);
    profile_.product = product_of(structure_, nest_);
    add_expression(nest_.stage.value, Access::Role::operand, profile_.body);
    if (nest_.stage.combiner == Combiner::tuple) {
      add_merge(nest_.stage.tuple);
    } else if (nest_.stage.kind == Stage::Kind::reduce) {
      const Combiner combiner = nest_.stage.combiner;
      const bool fuses = combiner == Combiner::sum && nest_.stage.value->op == Op::mul;
      const bool orders = combiner == Combiner::min || combiner == Combiner::max;
      profile_.body.push_back({~AxisSet{0}, fuses ? 0.0 : orders ? 3.0 : 1.0});
    }
    for_each_node(nest_.stage.value,
                  [&](const Expr& node) { profile_.byte_dots += node->op == Op::dot4 ? 1 : 0; });
    if (nest_.epilogue) add_expression(*nest_.epilogue, Access::Role::epilogue, profile_.epilogue);
    add_access(load(nest_.tensor, nest_.dtype(), variables_for(nest_.stage.axes)),
               Access::Role::result);
    return profile_;
  }

 private:
  void add_expression(const Expr& expr, Access::Role role, std::vector<Work>& work) {
    // What depends on an axis only through a quotient is computed once for neighbouring points.
    const Expr per_point = rewrite(expr, [](const Expr& node) {
      return node->op == Op::div && node[0]->op == Op::variable && node[1]->op == Op::constant
                 ? Expr(0)
                 : node;
    });
    for_each_node(per_point, [&](const Expr& node) {
      if (node->op == Op::equal && node[1]->op == Op::constant) count_cases(node[0]);
      if (is_data_free(node) || node->op == Op::tuple) return;
      if (node->dtype != DType::i64 || node == per_point) note_type(node->dtype);
      add_work(work, analysis_.axes_of(node), instructions_for(node));
    });
    for (const Expr& access : loads_of(expr)) {
      if (access->name != nest_.stage.name) add_access(access, role);
    }
  }

  void note_type(DType dtype) {
    profile_.widest_bytes =
        std::max<int64_t>({profile_.widest_bytes, byte_size(dtype), is_float(dtype) ? 4 : 1});
  }

  /// A tile's terms merge with each other, and only then into its accumulators. Until then, what
  /// depends on constant terms alone costs nothing.
  void add_merge(const TupleCombiner& combiner) {
    std::set<std::string> constant;
    for (size_t n = 0; n < combiner.accumulators.size(); ++n) {
      note_type(combiner.accumulators[n].identity->dtype);
      if (std::ranges::all_of(one_accumulator_of(nest_.stage, n).value->args,
                              [](const Expr& term) { return term->op == Op::constant; })) {
        constant.insert(combiner.accumulators[n].name);
      }
    }
    const auto is_constant = [&](const Expr& access) { return constant.contains(access->name); };
    const Expr merged = merge_of(combiner);
    double of_constants = 0;
    double of_data = 0;
    for_each_node(merged, [&](const Expr& node) {
      (std::ranges::all_of(loads_of(node), is_constant) ? of_constants : of_data) +=
          instructions_for(node);
    });
    AxisSet stored = 0;
    for (size_t axis = 0; axis < profile_.stored_axes; ++axis) stored |= only(axis);
    profile_.body.push_back({stored, of_constants});
    profile_.body.push_back({~AxisSet{0}, of_data});
    // Neither the tuple nor a load of an accumulator is an operation.
    profile_.merge = {std::ssize(combiner.accumulators), of_constants + of_data, merged->depth - 2};
  }

  void count_cases(const Expr& tested) {
    constexpr int64_t most_cases = 8;
    constexpr int64_t most_points = 64;
    const Expr& name = tested->op == Op::mod ? tested[0] : tested;
    const std::optional<size_t> axis =
        name->op == Op::variable ? nest_.find_axis(name->name) : std::nullopt;
    if (!axis || profile_.is_reduced(*axis) || profile_.scanned_axis == axis) return;
    const int64_t cases =
        (tested->op == Op::mod ? tested[1] : axes_[*axis].extent).as_integer().value_or(0);
    const int64_t points = std::accumulate(profile_.case_counts.begin(), profile_.case_counts.end(),
                                           cases, std::multiplies());
    if (cases > 1 && cases <= most_cases && points <= most_points &&
        profile_.case_counts[*axis] == 1) {
      profile_.case_counts[*axis] = cases;
    }
  }

  void add_access(const Expr& load, Access::Role role) {
    const Shape shape = role == Access::Role::result ? nest_.stage.type().shape
                                                     : structure_.kernel.type_of(load->name).shape;
    Access access = analysis_.access_of(load, shape);
    access.role = role;
    access.is_constant = structure_.constants.contains(load->name);
    access.is_scratch =
        structure_.find_producer(load->name) && !structure_.kernel.is_output(load->name);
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
  std::vector<Axis> axes_;
  Profile profile_;
  AccessAnalysis analysis_;
};

double points_in(const std::vector<int64_t>& extents, size_t from) {
  double total = 1;
  for (size_t axis = from; axis < extents.size(); ++axis)
    total *= static_cast<double>(extents[axis]);
  return total;
}

}  // namespace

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

Profile profile_of(const Structure& structure, const Nest& nest, const Bindings& sizes) {
  return Profiler(structure, nest, sizes).run();
}

}  // namespace hone
