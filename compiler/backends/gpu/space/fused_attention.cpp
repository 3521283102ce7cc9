#include "compiler/backends/gpu/space/fused_attention.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "compiler/backends/gpu/space/fused_nest.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/math/arithmetic.h"
#include "runtime/base/limits.h"

namespace hone::gpu {
namespace {

bool uses(const Expr& expr, const Axis& axis) { return variables_of(expr).contains(axis.name); }

/// Whether `access`, which may be evaluated anywhere in the nest, is the only load of its tensor.
bool is_only_load(const Structure& structure, const Nest& nest, const Expr& access) {
  const Shape shape = structure.kernel.type_of(access->name).shape;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!is_always_in_bounds(access[d], shape[d], nest.axes())) return false;
  }
  int64_t loads = structure.kernel.is_output(access->name) ? 1 : 0;
  for (const Nest& each : structure.nests)
    loads += std::ranges::count(each.loads(), access->name, [](auto& e) { return e->name; });
  return loads == 1;
}

/// With the scores that `access` loads.
std::optional<Attention> attention_over(const Structure& structure, const Nest& nest,
                                        const RunningSoftmax& softmax, const Expr& access) {
  const std::optional<size_t> producer = structure.find_producer(access->name);
  if (!producer) return std::nullopt;
  Attention found{structure.nests[*producer], softmax};
  const Stage& sum = found.scores.stage;
  if (!is_sum_of_products(sum) || register_type(sum.value->dtype) != DType::f32 ||
      !is_only_load(structure, nest, access) ||
      std::ranges::count(loads_of(softmax.value), access) > 0)
    return std::nullopt;
  Bindings place;
  for (size_t d = 0; d < sum.axes.size(); ++d) place.emplace(sum.axes[d].name, access[d]);
  for (const Axis& axis : sum.inner_axes) {
    found.depth.push_back({sum.name + "." + axis.name, axis.extent});
    place.emplace(axis.name, variable(found.depth.back().name));
  }
  const Expr score =
      substitute(found.scores.epilogue.value_or(load(sum.name, sum.value->dtype, {})), place);
  found.softmax.score =
      rewrite(softmax.score, [&](const Expr& node) { return node == access ? score : node; });
  found.query = substitute(sum.value[0], place);
  found.key = substitute(sum.value[1], place);
  const Axis& keys = nest.stage.inner_axes[0];
  if (uses(found.query, keys)) std::swap(found.query, found.key);
  for (const Axis& axis : long_axes_of(nest).parallel) {
    const bool in_scores =
        uses(found.query, axis) || uses(found.key, axis) || uses(found.softmax.score, axis);
    const bool is_row = !uses(found.key, axis) && !uses(softmax.value, axis);
    (!in_scores ? found.columns : is_row ? found.rows : found.batch).push_back(axis);
  }
  const auto is_fixed = [](const Axis& axis) { return axis.extent.as_integer().value_or(0) > 0; };
  if (uses(found.query, keys) || found.rows.empty() || found.columns.empty() ||
      found.depth.empty() || !std::ranges::all_of(found.depth, is_fixed))
    return std::nullopt;
  return found;
}

bool is_hidden(const Expr& score) { return score->op == Op::constant && score->real == -INFINITY; }

/// Takes the bounds and the scale off the outside of a score.
class Peeler {
 public:
  explicit Peeler(FusedAttention& attention) : attention_(attention) {}

  /// Returns what is left.
  Expr peel(const Expr& score) {
    // -inf stays -inf in any type.
    if (score->op == Op::cast && is_float(score[0]->dtype)) {
      is_outermost_ = false;
      return cast(score->dtype, peel(score[0]));
    }
    if (score->op == Op::select && (is_hidden(score[1]) || is_hidden(score[2]))) {
      const bool is_seen_if = is_hidden(score[2]);
      const Expr is_seen = simplify(take_bounds(score[0], is_seen_if));
      const Expr rest = peel(score[is_seen_if ? 1 : 2]);
      return is_seen == boolean(true) ? rest : select(is_seen, rest, score[is_seen_if ? 2 : 1]);
    }
    // A larger scale could overflow, and then the row is NaN.
    const bool scales = (score->op == Op::mul || score->op == Op::div) && is_outermost_ &&
                        score[1]->op == Op::constant;
    if (!scales) return score;
    const double factor = score->op == Op::mul ? score[1]->real : 1 / score[1]->real;
    constexpr double least_scale = 0x1p-20;
    if (!(factor <= 1 && attention_.scale * factor >= least_scale)) return score;
    attention_.scale *= factor;
    return peel(score[0]);
  }

 private:
  /// Returns what must hold besides the bounds, for `condition` to have the value `holds`.
  Expr take_bounds(const Expr& condition, bool holds) {
    if (condition->op == Op::bit_not) return take_bounds(condition[0], !holds);
    if (condition->op == (holds ? Op::bit_and : Op::bit_or)) {
      const Expr first = take_bounds(condition[0], holds);
      return first & take_bounds(condition[1], holds);
    }
    const bool is_order = condition->op == Op::less || condition->op == Op::less_equal;
    if (is_order && is_data_free(condition) && condition[0]->dtype == DType::i64) {
      const Polynomial margin(condition[1] - condition[0] - (condition->op == Op::less ? 1 : 0));
      if (take_bound(holds ? margin : Polynomial(-1) - margin)) return boolean(true);
    }
    return holds ? condition : ~condition;
  }

  bool take_bound(const Polynomial& margin) {
    const Axis& keys = attention_.axes[attention_.keys()];
    const Axis& rows = attention_.axes[attention_.rows];
    const KeyBound bound{margin.to_expr(), margin.coefficient_of(variable(keys.name)),
                         margin.coefficient_of(variable(rows.name))};
    const Expr rest = (margin - Polynomial(variable(keys.name)) * bound.key_step -
                       Polynomial(variable(rows.name)) * bound.row_step)
                          .to_expr();
    const bool is_moderate = margin.constant() > INT32_MIN && margin.constant() < INT32_MAX;
    if (bound.key_step == 0 || !is_moderate || uses(rest, keys) || uses(rest, rows)) return false;
    attention_.bounds.push_back(bound);
    return true;
  }

  FusedAttention& attention_;
  bool is_outermost_ = true;  ///< No rounding follows what is being peeled.
};

/// Where weights are rounded to 16 bits, the last bit of a quotient is not worth a division.
Expr with_reciprocals(const Expr& logit) {
  return rewrite(logit, [](const Expr& node) {
    if (node->op != Op::div || node->dtype != DType::f32 || node[1]->op != Op::constant)
      return node;
    const Expr reciprocal = float_constant(DType::f32, 1 / node[1]->real);
    return std::isnormal(static_cast<float>(reciprocal->real)) ? node[0] * reciprocal : node;
  });
}

/// The fused axis of the first loop of this role that joins only some of `axes`.
std::optional<size_t> find_axis(const FusedNest& nest, const StageSchedule& schedule,
                                const std::vector<Axis>& axes, Loop::Role role) {
  const auto is_among = [&](const std::string& member) {
    return std::ranges::count(axes, member, &Axis::name) > 0;
  };
  for (const Loop& loop : schedule.loops) {
    if (loop.role == role && std::ranges::all_of(members_of(loop.axis), is_among))
      return std::ranges::find(nest.axes, loop.axis, &Axis::name) - nest.axes.begin();
  }
  return std::nullopt;
}

void add_operands(FusedAttention& fused, const std::array<Expr, 3>& factors,
                  AccessAnalysis& analysis) {
  const std::array sides{fused.rows, fused.keys(), fused.columns};
  const std::array summed{fused.depth(), fused.depth(), fused.keys()};
  for (size_t n = 0; n < factors.size(); ++n) {
    fused.operands[n] =
        fused.row == nullptr
            ? MatrixOperand{.value = factors[n], .summary = summarize(factors[n], analysis)}
            : matrix_operand(as_operand(factors[n], *fused.row).value(), *fused.row, fused.axes,
                             sides[n], summed[n], analysis);
  }
}

}  // namespace

bool Attention::suits(const MatrixInstruction& row) const {
  return row.transposes() && softmax.weight_type == row.operand_types[0] &&
         as_operand(query, row) && as_operand(key, row) && as_operand(softmax.value, row);
}

std::optional<Attention> attention_of(const Structure& structure, const Nest& nest) {
  const std::optional<RunningSoftmax> softmax = as_running_softmax(nest.stage);
  if (!softmax || nest.stage.inner_axes.size() != 1 || nest.stage.inner_axes[0].extent == 1)
    return std::nullopt;
  for (const Expr& access : loads_of(softmax->score)) {
    if (auto found = attention_over(structure, nest, *softmax, access)) return found;
  }
  return std::nullopt;
}

Expr FusedAttention::margin_at(const KeyBound& bound, const Expr& at_row,
                               const Expr& at_key) const {
  return substitute(bound.margin, {{axes[rows].name, at_row}, {axes[keys()].name, at_key}});
}

std::array<Expr, 2> FusedAttention::visible_keys(const Expr& first_row,
                                                 const Expr& last_row) const {
  Expr begin = 0;
  Expr end = axes[keys()].extent;
  for (const KeyBound& bound : bounds) {
    const Expr widest = margin_at(bound, bound.row_step > 0 ? last_row : first_row, 0);
    if (bound.key_step > 0) {
      begin = maximum(begin, -(widest / bound.key_step));
    } else {
      end = minimum(end, widest / -bound.key_step + 1);
    }
  }
  return {begin, end};
}

FusedAttention fuse_attention(const Structure& structure, const FusedNest& nest,
                              const StageSchedule& schedule, Bindings positions,
                              const Bindings& sizes) {
  using enum Loop::Role;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds)
      throw IllegalSchedule("`{}` cannot be one-pass attention: {}", schedule.stage, rule);
  };
  const std::optional<Attention> attention = attention_of(structure, nest.source);
  require(attention.has_value(),
          "it must be the only reader of a sum of products of fixed length, with several queries, "
          "keys and columns of values");
  require(schedule.packs.empty(), "it packs nothing");
  FusedAttention fused{.scores = attention->scores,
                       .row = find_instruction(schedule.instruction),
                       .axes = nest.axes,
                       .zero_rows = attention->softmax.zero_rows};
  require(schedule.instruction.empty() || (fused.row != nullptr && attention->suits(*fused.row)),
          "`using` must name an instruction for the 16-bit type of its queries, keys, weights and "
          "values");
  const auto rows = find_axis(nest, schedule, attention->rows, fused.row ? warp : thread);
  const auto columns = find_axis(nest, schedule, attention->columns, block);
  require(rows && columns,
          "it needs a `warp` loop over the queries, or without `using` a `thread` loop, and a "
          "`block` loop over the columns of the values");
  require(nest.axes.size() < limits::stage_axes, "it has too many axes; join some");
  fused.rows = *rows;
  fused.columns = *columns;

  std::vector<Axis> own_axes = nest.source.axes();
  std::ranges::copy(attention->depth, std::back_inserter(own_axes));
  const Axis depth{joined(attention->depth), planned_count(attention->depth)};
  fused.axes.push_back(depth);
  positions.merge(split_position(attention->depth, variable(depth.name)));
  const auto flat = [&](const Expr& expr) {
    return substitute_axes(flatten(structure.kernel, expr, own_axes, fused.scores.stage.name),
                           positions, ranges_of(fused.axes));
  };
  std::vector<int64_t> extents = nest.extents;
  extents.push_back(depth.extent->integer);
  AccessAnalysis analysis(fused.axes, extents, sizes);
  add_operands(fused,
               {flat(attention->query), flat(attention->key), flat(attention->softmax.value)},
               analysis);

  fused.logit = flat(attention->softmax.score);
  // A key whose index is out of range must fail the call, even if it is hidden.
  if (std::ranges::none_of(fused.operands[FusedAttention::key].summary.reads,
                           [](const FlatAccess& read) { return read.checks > 0; }))
    fused.logit = Peeler(fused).peel(fused.logit);
  if (fused.row != nullptr) fused.logit = with_reciprocals(fused.logit);
  fused.logit_summary = summarize(fused.logit, analysis);
  return fused;
}

}  // namespace hone::gpu
