#include "compiler/backends/cpu/lower/visible_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "compiler/backends/cpu/lower/register_tile.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

/// With fewer keys than this, tiles of known sizes gain more than skipping would.
constexpr int64_t fewest_keys = 96;

/// The least multiple of the blocks that packing has cut axes of this extent into.
int64_t block_along(const Structure& structure, const Expr& extent) {
  int64_t block = 1;
  for (const Nest& nest : structure.nests) {
    const std::vector<Axis> axes = nest.axes();
    for (const Expr& access : nest.loads()) {
      for (const Expr& index : access->args) {
        if (index->op == Op::div && index[0]->op == Op::variable && index[1].as_integer() > 0 &&
            std::ranges::count(axes, Axis{index[0]->name, extent}) > 0)
          block = std::lcm(block, index[1]->integer);
      }
    }
  }
  return block;
}

/// Loops over all of a nest's axes in order, but with several vectors along the one that its first
/// load reads contiguously.
NestPlan streaming_plan(const Nest& nest, int lanes) {
  constexpr int64_t vectors = 4;
  const std::vector<Axis> axes = nest.axes();
  NestPlan plan{.tile = std::vector<int64_t>(axes.size(), 1)};
  const std::vector<Expr> loads = nest.loads();
  const Polynomial last(loads.empty() || loads[0]->args.empty() ? 0 : loads[0]->args.back());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!plan.vector_axis && last.coefficient_of(variable(axes[axis].name)) == 1) {
      plan.vector_axis = axis;
    } else {
      plan.loops.push_back({axis, 1});
    }
  }
  if (const std::optional<size_t> axis = plan.vector_axis) {
    plan.lanes = lanes;
    plan.tile[*axis] = vectors * lanes;
    plan.loops.push_back({*axis, plan.tile[*axis]});
  }
  return plan;
}

}  // namespace

std::optional<VisibleKeys> VisibleKeys::find(const Structure& unpacked, const Structure& packed,
                                             const Plan& plan, size_t host,
                                             const Layouts& arguments, int lanes) {
  const auto is_guest = [&](const NestPlan& each) { return each.location.host == host; };
  if (std::ranges::none_of(plan, is_guest)) return std::nullopt;
  const Nest& nest = packed.nests[host];
  std::optional<HiddenKeys> hidden = hidden_keys(unpacked, nest);
  if (!hidden || hidden->keys.extent.as_integer().value_or(fewest_keys) < fewest_keys)
    return std::nullopt;
  for (const Expr& factor : hidden->factors) {
    for (const Expr& access : loads_of(factor)) {
      if (!arguments.contains(access->name)) return std::nullopt;
    }
  }

  std::optional<size_t> depth;
  for (size_t guest = 0; guest < host; ++guest) {
    if (is_guest(plan[guest]) && hidden->reductions.contains(packed.nests[guest].stage.name))
      depth = std::min(depth.value_or(SIZE_MAX), plan[guest].location.depth);
  }
  if (!depth) return std::nullopt;
  // The host's own keys must be cut before its loops divide them.
  const auto first_reduced = std::ranges::find_if(
      plan[host].loops, [&](const NestPlan::Level& loop) { return nest.is_reduced(loop.axis); });
  VisibleKeys found(std::move(*hidden), nest);
  found.depth_ = std::min<size_t>(*depth, first_reduced - plan[host].loops.begin());
  found.alignment_ = block_along(packed, found.hidden_.keys.extent);
  found.lanes_ = lanes;
  return found;
}

Expr VisibleKeys::sum_of_squares(const Expr& factor, const Region& piece, const Span& keys,
                                 const Layouts& layouts, std::vector<Buffer>& buffers,
                                 LoopBuilder& builder) const {
  const std::string name = fmt::format("squares.{}", buffers.size());
  const Expr term = cast(DType::f32, factor);
  Nest nest{{.name = name, .value = term * term, .kind = Stage::Kind::reduce}, name};
  Region region;
  const std::set<std::string> used = variables_of(factor);
  const auto add_axis = [&](const Axis& axis, const Span& span) {
    if (!used.contains(axis.name)) return;
    nest.stage.inner_axes.push_back(axis);
    region.push_back(span);
  };
  for (size_t axis = 0; axis < host_->stage.axes.size(); ++axis)
    add_axis(host_->stage.axes[axis], piece[axis]);
  add_axis(hidden_.keys, keys);
  for (const Axis& axis : hidden_.depths) add_axis(axis, whole_span(axis.extent));

  buffers.push_back({name, Buffer::Scope::thread, DType::f32, 1});
  const Expr total = read(name, DType::f32, 1, 0);
  const FlatNest flat{flatten_loads(nest.stage.value, nest.axes(), layouts), {}, total};
  emit_register_tile(nest, streaming_plan(nest, lanes_), flat, region, {}, {}, builder);
  return builder.bind(total);
}

ShortReductions VisibleKeys::emit(const Region& piece, const Layouts& layouts,
                                  std::vector<Buffer>& buffers, LoopBuilder& builder) const {
  const Expr& count = hidden_.keys.extent;
  const Interval any_key{0, bounds_of(count).high};
  const auto bound = [&](const Expr& key) {
    return builder.bind_index(builder.simplify(key), any_key);
  };
  // Gives `cut` if the keys from `begin` to `end` need not count, and otherwise `uncut`.
  const auto if_moderate = [&](const Expr& begin, const Expr& end, const Expr& cut,
                               const Expr& uncut) {
    if (builder.simplify(cut - uncut) == 0) return uncut;
    const Expr chosen = builder.new_register(uncut);
    builder.branch(not_equal(cut, uncut), [&] {
      const Span keys = settle({begin, end - begin, count}, builder);
      Expr are_moderate = boolean(true);
      for (const Expr& factor : hidden_.factors) {
        const Expr squares = sum_of_squares(factor, piece, keys, layouts, buffers, builder);
        are_moderate =
            are_moderate & less(squares, float_constant(DType::f32, HiddenKeys::most_squares));
      }
      builder.add({Assign{chosen, select(are_moderate, cut, uncut)}});
    });
    const Expr settled = builder.snapshot(chosen);
    builder.assume(settled, any_key);
    return settled;
  };

  Expr end = count;
  for (const Expr& first_hidden : hidden_.ends) {
    if (const std::optional<Span> span = span_of(first_hidden, *host_, piece, builder))
      end = minimum(end, maximum(span->begin + span->extent, 1));
  }
  end = bound(end);
  Expr last_hidden = 0;
  for (const Expr& first : hidden_.firsts) {
    if (const std::optional<Span> span = span_of(first, *host_, piece, builder))
      last_hidden = maximum(last_hidden, minimum(span->begin, end) - 1);
  }
  const Expr blocks = bound(last_hidden / alignment_);
  const Expr begin = if_moderate(0, blocks * alignment_ + 1, blocks, 0) * alignment_;
  end = if_moderate(end - 1, count, end, count);
  return {hidden_.reductions, settle({begin, end - begin, count}, builder)};
}

}  // namespace hone
