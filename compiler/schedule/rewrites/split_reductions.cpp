#include "compiler/schedule/rewrites/split_reductions.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/tuple.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/nest.h"

namespace hone {
namespace {

/// The product of the extents that are not symbolic.
double known_points(const std::vector<Axis>& axes) {
  double points = 1;
  for (const Axis& axis : axes) points *= static_cast<double>(axis.extent.as_integer().value_or(1));
  return points;
}

bool has_known_extents(const Stage& stage) {
  const auto is_known = [](const Axis& axis) { return axis.extent.as_integer().has_value(); };
  return std::ranges::all_of(stage.axes, is_known) &&
         std::ranges::all_of(stage.inner_axes, is_known);
}

/// A value of at most 32 bits in the low half of a `u64`, and back.
Expr to_half_word(const Expr& value) {
  return cast(DType::u64, (is_float(value->dtype) ? bitcast : cast)(DType::u32, value));
}

Expr from_half_word(DType dtype, const Expr& word) {
  return (is_float(dtype) ? bitcast : cast)(dtype, cast(DType::u32, word));
}

/// The last accumulator in `waiting` that `parts` computes anyway, and can store beside its result.
std::optional<size_t> companion_for(const Stage& parts, const std::vector<Accumulator>& all,
                                    const std::vector<size_t>& waiting) {
  const auto fits = [](const Expr& value) { return byte_size(value->dtype) <= 4; };
  const auto found = std::find_if(waiting.rbegin(), waiting.rend(), [&](size_t n) {
    return fits(parts.value) && fits(all[n].identity) &&
           std::ranges::count(parts.tuple.accumulators, all[n]) > 0;
  });
  return found == waiting.rend() ? std::nullopt : std::optional(*found);
}

/// A stage stores one tensor, so it takes a pass over the terms for each 64 bits of accumulators.
std::vector<Stage> split_tuple(const Kernel& kernel, Stage partial, const Expr& exists,
                               Stage total) {
  const std::vector<Accumulator>& all = total.tuple.accumulators;
  Tuple terms = partial.value->args;
  std::vector<size_t> waiting;
  for (size_t n = 0; n < terms.size(); ++n) {
    terms[n] = select(exists, terms[n], all[n].identity);
    waiting.push_back(n);
  }
  partial.value = partial.value.with_args(terms);
  std::vector<Stage> stages;
  while (!waiting.empty()) {
    const size_t own = waiting.back();
    waiting.pop_back();
    Stage& parts = stages.emplace_back(one_accumulator_of(partial, own));
    parts.name = fresh_name(kernel, partial.name + std::to_string(own));
    const std::optional<size_t> other = companion_for(parts, all, waiting);
    if (!other) {
      terms[own] = load(parts.name, parts.value->dtype, variables_for(parts.axes));
      continue;
    }
    std::erase(waiting, *other);
    const Expr half = integer_constant(DType::u64, 32);
    parts.tuple.result = binary(Op::shift_left, to_half_word(finished(all[own])), half) |
                         to_half_word(finished(all[*other]));
    parts.value = tuple_value(parts.tuple, parts.value->args);
    const Expr word = load(parts.name, DType::u64, variables_for(parts.axes));
    terms[own] = from_half_word(terms[own]->dtype, binary(Op::shift_right, word, half));
    terms[*other] = from_half_word(terms[*other]->dtype, word);
  }
  total.value = total.value.with_args(terms);
  stages.push_back(total);
  return stages;
}

std::vector<Stage> split_reduction(const Kernel& kernel, const Stage& stage) {
  constexpr int64_t parts = 16;
  constexpr double few_results = 64;
  constexpr int64_t long_reduction = 16384;
  const auto is_narrow = [](const Expr& identity) { return is_half(identity->dtype); };
  if (stage.kind != Stage::Kind::reduce || stage.inner_axes.empty() ||
      std::ranges::any_of(identities_of(stage), is_narrow) ||
      known_points(stage.axes) >= few_results) {
    return {};
  }
  // Of symbolic extents, the later is the likelier to be long.
  std::vector<int64_t> lengths;
  for (const Axis& axis : stage.inner_axes)
    lengths.push_back(axis.extent.as_integer().value_or(long_reduction + std::ssize(lengths)));
  const size_t cut = std::ranges::max_element(lengths) - lengths.begin();
  const Expr extent = stage.inner_axes[cut].extent;
  const bool is_known = extent.as_integer().has_value();
  if (is_known && known_points(stage.inner_axes) < long_reduction) return {};
  const Expr length = simplify((extent + (parts - 1)) / parts);
  const Axis part{fresh_name(kernel, "part"),
                  is_known ? ceil_div(extent->integer, length->integer) : parts};

  Stage partial = stage;
  partial.name = fresh_name(kernel, stage.name + "_parts");
  partial.axes.insert(partial.axes.begin(), part);
  Axis& inner = partial.inner_axes[cut];
  inner.extent = length;
  const Expr position = variable(part.name) * length + variable(inner.name);
  std::vector<Axis> axes = partial.axes;
  axes.insert(axes.end(), partial.inner_axes.begin(), partial.inner_axes.end());
  partial.value =
      at_overshooting(kernel, stage.value, stage.inner_axes, {{inner.name, position}}, axes);
  const Expr exists = less(position, extent);
  Stage total = stage;
  total.inner_axes = {part};
  if (stage.combiner == Combiner::tuple) return split_tuple(kernel, partial, exists, total);
  const DType dtype = stage.value->dtype;
  partial.value = select(exists, partial.value, identity_of(stage.combiner, dtype));
  total.value = load(partial.name, dtype, variables_for(partial.axes));
  return {partial, total};
}

}  // namespace

std::optional<Kernel> split_reductions(const Kernel& kernel) {
  const auto split_if = [&](bool is_known) {
    return expand_stages(kernel, [&](const Stage& stage) {
      return has_known_extents(stage) == is_known ? split_reduction(kernel, stage)
                                                  : std::vector<Stage>{};
    });
  };
  const std::optional<Kernel> surely_long = split_if(true);
  return surely_long ? surely_long : split_if(false);
}

}  // namespace hone
