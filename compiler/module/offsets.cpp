#include "compiler/module/offsets.h"

#include <algorithm>
#include <map>
#include <memory>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"
#include "compiler/loops/layout.h"
#include "compiler/ops/size_arithmetic.h"
#include "compiler/passes/access.h"
#include "compiler/schedule/nest.h"

namespace hone {
namespace {

/// An index as the least value that it takes, which depends on sizes alone, plus the rest.
struct SplitIndex {
  Polynomial least;
  Polynomial rest;
};

bool is_size_only(const Expr& expr, const std::vector<Axis>& axes) {
  return ops::is_size_arithmetic(expr) && axes_used(expr, axes).empty();
}

/// Such as the index of one step in a sequence of symbolic length.
bool is_checked_position(const Expr& index, const std::vector<Axis>& axes) {
  return index->op == Op::checked && is_size_only(index[0], axes) && is_size_only(index[1], axes);
}

std::optional<SplitIndex> split_index(const Expr& index, const std::vector<Axis>& axes) {
  const Polynomial sum(is_checked_position(index, axes) ? index[0] : index);
  SplitIndex parts{Polynomial(sum.constant()), {}};
  for (const Polynomial::Term& term : sum.terms()) {
    const Polynomial part(term);
    (is_size_only(part.to_expr(), axes) ? parts.least : parts.rest) += part;
  }
  const Expr rest = parts.rest.to_expr();
  Bindings origin;
  for (const Axis& axis : axes) origin.emplace(axis.name, 0);
  const bool starts_at_zero = ops::is_size_arithmetic(rest) && bounds_of(rest).low == 0 &&
                              simplify(substitute(rest, origin)) == 0;
  return starts_at_zero ? std::optional(parts) : std::nullopt;
}

bool is_under_select(const StageLoad& access) {
  bool found = false;
  for (const Expr& expr : access.stage->expressions()) {
    for_each_node(expr, [&](const Expr& node) {
      for (size_t arm = 1; !found && node->op == Op::select && arm <= 2; ++arm)
        found = std::ranges::count(loads_of(node[arm]), access.load) > 0;
    });
  }
  return found;
}

/// Code may read wherever an index is within the input's declared extent: it drops the guards that
/// only keep it there, and a rewrite that tiles a window may run on past the result's edge.
bool may_stray(const StageLoad& access, size_t dim, const Expr& extent) {
  const Expr& index = access.load[dim];
  return is_window({access.stage, access.load.with_args({index})}) ||
         (!is_always_in_bounds(index, extent, all_axes(*access.stage)) && is_under_select(access));
}

/// The least index of all the accesses along one dimension, or 0 if they cannot move.
Polynomial least_index(const std::vector<StageLoad>& accesses, size_t dim, const Expr& extent) {
  std::optional<Polynomial> least;
  for (const StageLoad& access : accesses) {
    const std::optional<SplitIndex> parts = split_index(access.load[dim], all_axes(*access.stage));
    if (!parts || parts->least == Polynomial(0)) return {};
    const Polynomial gap = parts->least - least.value_or(parts->least);
    if (!gap.is_constant() || may_stray(access, dim, extent)) return {};
    if (!least || gap.constant() < 0) least = parts->least;
  }
  return least.value_or(Polynomial());
}

bool is_multiple(const Polynomial& sum, int64_t factor) {
  return sum.constant() % factor == 0 && std::ranges::all_of(sum.terms(), [&](const auto& term) {
           return term.coefficient % factor == 0;
         });
}

/// How far the reads of each input that moves go back, along each of its dimensions.
using Shifts = std::map<std::string, std::vector<Polynomial>>;

Stage shifted_stage(const Stage& stage, const Shifts& shifts, Expr& condition) {
  const std::vector<Axis> axes = all_axes(stage);
  const auto shift_load = [&](const Expr& node) {
    if (node->op != Op::load || !shifts.contains(node->name)) return node;
    std::vector<Expr> indices = node->args;
    for (size_t dim = 0; dim < indices.size(); ++dim) {
      const Polynomial& shift = shifts.at(node->name)[dim];
      Expr& index = indices[dim];
      if (shift == Polynomial(0)) continue;
      if (is_checked_position(index, axes)) {
        Expr is_harmless = less_equal(0, index[0]) & less(index[0], index[1]);
        for (const Axis& axis : axes) is_harmless = is_harmless | equal(axis.extent, 0);
        condition = simplify(condition & is_harmless);
        index = Expr(index[0]);
      }
      index = (Polynomial(index) - shift).to_expr();
    }
    return node.with_args(std::move(indices));
  };
  return stage.with_expressions([&](const Expr& expr) { return rewrite(expr, shift_load); });
}

}  // namespace

std::optional<ShiftedKernel> without_offsets(const Kernel& kernel, int64_t alignment) {
  if (kernel.procedure) return std::nullopt;
  std::map<std::string, std::vector<StageLoad>> accesses;
  for (const Stage& stage : kernel.stages) {
    // A scatter's two loops have different axes, either of which may be empty.
    if (stage.kind == Stage::Kind::scatter) return std::nullopt;
    for (const Expr& load : loads_of(stage)) accesses[load->name].push_back({&stage, load});
  }
  Shifts shifts;
  std::vector<Expr> offsets;
  for (const auto& [name, type, is_constant] : kernel.inputs) {
    std::vector<Polynomial> shift;
    Expr bytes = 0;
    for (size_t dim = 0; dim < type.shape.size(); ++dim) {
      shift.push_back(least_index(accesses[name], dim, type.shape[dim]));
      if (shift.back() == Polynomial(0)) continue;
      const Expr stride = dense_layout(type.shape).strides[dim] * int64_t{byte_size(type.dtype)};
      bytes = simplify(bytes + shift.back().to_expr() * stride);
    }
    // A constant is packed when compiling, before any size is known.
    const bool moves = bytes != 0 && is_multiple(Polynomial(bytes), alignment) &&
                       (!is_constant || bytes.as_integer());
    offsets.push_back(moves ? bytes : 0);
    if (moves) shifts.emplace(name, std::move(shift));
  }
  if (shifts.empty()) return std::nullopt;
  ShiftedKernel result{kernel, std::move(offsets), integer_constant(DType::boolean, 1)};
  for (Stage& stage : result.kernel.stages) stage = shifted_stage(stage, shifts, result.condition);
  return result;
}

Tensor advanced(const Tensor& constant, int64_t offset) {
  return {constant.dtype(),
          constant.shape(),
          {std::make_shared<Tensor>(constant), constant.bytes().data() + offset}};
}

}  // namespace hone
