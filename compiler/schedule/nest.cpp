#include "compiler/schedule/nest.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/edit_kernel.h"

namespace hone {
namespace {

using Placement = StageSchedule::Placement;

std::vector<Expr> loads_in(const Stage& stage) {
  std::vector<Expr> loads;
  for (const Expr& expr : stage.expressions()) {
    std::ranges::copy(loads_of(expr), std::back_inserter(loads));
  }
  return loads;
}

template <typename Range, typename Projection>
std::optional<size_t> position_of(const Range& range, const std::string& name, Projection project) {
  const auto found = std::ranges::find(range, name, project);
  if (found == range.end()) return std::nullopt;
  return found - range.begin();
}

/// Whether `access` visits each element of `source` exactly once as `reader`'s axes run.
bool is_one_to_one(const Expr& access, const Stage& source, const Stage& reader) {
  std::vector<Axis> unmatched = reader.axes;
  for (size_t d = 0; d < source.axes.size(); ++d) {
    if (source.axes[d].extent == 1) continue;
    if (access[d]->op != Op::variable) return false;
    if (std::erase(unmatched, Axis{access[d]->name, source.axes[d].extent}) == 0) return false;
  }
  return std::ranges::all_of(unmatched, [](const Axis& axis) { return axis.extent == 1; });
}

Nest attach_epilogue(const Kernel& kernel, const Stage& reduction, const Stage& epilogue) {
  const std::vector<Expr> loads = loads_in(epilogue);
  const Expr access = *std::ranges::find(loads, reduction.name, [](auto& e) { return e->name; });
  Nest nest{reduction, epilogue.name};
  nest.stage.axes.clear();
  Bindings renamed;
  for (const Axis& axis : epilogue.axes) {
    const auto position = std::ranges::find(access->args, variable(axis.name));
    // An axis of extent 1 appears in no index, so it only needs a name of its own.
    nest.stage.axes.push_back(position == access->args.end()
                                  ? Axis{fresh_name(kernel, axis.name), 1}
                                  : reduction.axes[position - access->args.begin()]);
    renamed.emplace(axis.name, variable(nest.stage.axes.back().name));
  }
  const Expr accumulator = load(reduction.name, access->dtype, {});
  nest.epilogue =
      substitute(rewrite(epilogue.value,
                         [&](const Expr& node) { return node == access ? accumulator : node; }),
                 renamed);
  return nest;
}

void check_listed_once(const Kernel& kernel, const std::vector<StageSchedule>& stages) {
  const std::set<std::string> constants = constants_of(kernel);
  for (const StageSchedule& entry : stages) {
    if (kernel.find_stage(entry.stage) == nullptr) {
      std::vector<std::string> names;
      for (const Stage& stage : kernel.stages) {
        if (!constants.contains(stage.name)) names.push_back(stage.name);
      }
      throw IllegalSchedule("the kernel has no stage `{}` to schedule; it has {}", entry.stage,
                            fmt::join(names, ", "));
    }
  }
  for (const Stage& stage : kernel.stages) {
    const auto count = std::ranges::count(stages, stage.name, &StageSchedule::stage);
    if (count != 1 && !constants.contains(stage.name)) {
      throw IllegalSchedule("stage `{}` is listed {} times; list it once", stage.name, count);
    }
  }
}

}  // namespace

std::vector<Axis> Nest::axes() const {
  std::vector<Axis> all = stage.axes;
  if (stage.kind == Stage::Kind::reduce)
    std::ranges::copy(stage.inner_axes, std::back_inserter(all));
  return all;
}

std::optional<size_t> Nest::find_axis(const std::string& name) const {
  if (const auto stored = position_of(stage.axes, name, &Axis::name)) return stored;
  const auto reduced = position_of(stage.inner_axes, name, &Axis::name);
  if (!reduced || stage.kind != Stage::Kind::reduce) return std::nullopt;
  return stage.axes.size() + *reduced;
}

std::vector<Expr> Nest::loads() const {
  std::vector<Expr> all = loads_in(stage);
  if (epilogue) std::ranges::copy(loads_of(*epilogue), std::back_inserter(all));
  std::erase_if(all, [&](const Expr& access) { return access->name == stage.name; });
  return all;
}

std::optional<size_t> Structure::find_nest(const std::string& stage) const {
  return position_of(nests, stage, [](const Nest& nest) -> auto& { return nest.stage.name; });
}

std::optional<size_t> Structure::find_producer(const std::string& tensor) const {
  return position_of(nests, tensor, &Nest::tensor);
}

std::set<std::string> constants_of(const Kernel& kernel) {
  std::set<std::string> constants;
  for (const Input& input : kernel.inputs) {
    if (input.is_constant && static_shape(input.type.shape)) constants.insert(input.name);
  }
  // For each stage that is computed from indices alone, itself and the like that it reads.
  std::map<std::string, std::set<std::string>> formulas;
  std::set<std::string> prepared;
  for (const Stage& stage : kernel.stages) {
    const std::vector<Expr> loads = loads_in(stage);
    const auto is_constant = [&](const Expr& access) { return constants.contains(access->name); };
    const auto is_known = [&](const Expr& access) {
      return is_constant(access) || formulas.contains(access->name);
    };
    if (!std::ranges::all_of(loads, is_known) || kernel.is_output(stage.name) ||
        !sizes_of({.stages = {stage}}).empty())
      continue;
    std::set<std::string> needed{stage.name};
    for (const Expr& access : loads) {
      if (const auto found = formulas.find(access->name); found != formulas.end())
        needed.insert(found->second.begin(), found->second.end());
    }
    if (std::ranges::any_of(loads, is_constant)) {
      constants.insert(stage.name);
      prepared.merge(needed);
    } else {
      formulas.emplace(stage.name, std::move(needed));
    }
  }
  constants.merge(prepared);
  return constants;
}

const Stage* reduction_before(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::map) return nullptr;
  const std::set<std::string> constants = constants_of(kernel);
  for (const Expr& access : loads_in(stage)) {
    const Stage* source = kernel.find_stage(access->name);
    if (source == nullptr || source->kind != Stage::Kind::reduce ||
        kernel.is_output(source->name) || constants.contains(source->name) ||
        !is_one_to_one(access, *source, stage)) {
      continue;
    }
    int64_t readers = 0;
    for (const Stage& other : kernel.stages) {
      readers += std::ranges::count(loads_in(other), source->name, [](auto& e) { return e->name; });
    }
    if (readers == 1) return source;
  }
  return nullptr;
}

Structure structure_of(const Kernel& rewritten, const std::vector<StageSchedule>& stages) {
  check_listed_once(rewritten, stages);
  Structure result{rewritten, constants_of(rewritten)};
  for (const StageSchedule& entry : stages) {
    if (entry.placement != Placement::inlined || result.constants.contains(entry.stage)) continue;
    if (rewritten.find_stage(entry.stage)->kind != Stage::Kind::map ||
        rewritten.is_output(entry.stage)) {
      throw IllegalSchedule("`{}` cannot be inlined: only a map that is no output can",
                            entry.stage);
    }
    result.kernel = inline_stage(result.kernel, entry.stage);
  }
  result.kernel = simplify(result.kernel);
  for (const Stage& stage : result.kernel.stages) {
    if (result.constants.contains(stage.name)) continue;
    if (std::ranges::find(stages, stage.name, &StageSchedule::stage)->placement ==
        Placement::stored) {
      result.nests.push_back({stage, stage.name});
      continue;
    }
    const Stage* reduction = reduction_before(result.kernel, stage);
    if (reduction == nullptr) {
      throw IllegalSchedule(
          "`{}` is no epilogue: it must be the only reader of a reduction, element for element",
          stage.name);
    }
    // The nest takes the epilogue's place, after everything that the epilogue reads.
    std::erase_if(result.nests, [&](const Nest& nest) { return nest.tensor == reduction->name; });
    result.nests.push_back(attach_epilogue(result.kernel, *reduction, stage));
  }
  return result;
}

Ranges ranges_of(const std::vector<Axis>& axes) {
  Ranges ranges;
  for (const Axis& axis : axes) {
    const int64_t extent = axis.extent.as_integer().value_or(0);
    if (extent > 0) ranges[axis.name] = {0, extent - 1};
  }
  return ranges;
}

bool is_always_in_bounds(const Expr& index, const Expr& extent, const std::vector<Axis>& axes) {
  const auto stays_within = [&](const Axis& axis) {
    return axis.name == index->name &&
           (axis.extent == extent ||
            (extent->op == Op::add && bounds_of(simplify(extent - axis.extent)).low >= 0));
  };
  if (index->op == Op::variable && std::ranges::any_of(axes, stays_within)) return true;
  if (!is_data_free(index)) return false;
  const Interval bounds = bounds_of(index, ranges_of(axes));
  return bounds.low >= 0 && bounds.high < bounds_of(extent).low;
}

Expr at_overshooting(const Kernel& kernel, const Expr& expr, const std::vector<Axis>& old_axes,
                     Bindings positions, const std::vector<Axis>& new_axes) {
  // Lowering drops the guard of a load that stays within the declared shape.
  const auto loses_its_guard = [&](const Expr& access) {
    const Input* input = kernel.find_input(access->name);
    if (input == nullptr) return false;
    const Expr moved = simplify(substitute(access, positions), ranges_of(new_axes));
    for (size_t d = 0; d < moved->args.size(); ++d) {
      if (!is_always_in_bounds(moved[d], input->type.shape[d], new_axes)) return false;
    }
    return true;
  };
  std::set<std::string> unguarded;
  for (const Expr& access : loads_of(expr)) {
    if (loses_its_guard(access)) unguarded.merge(variables_of(access));
  }
  for (const auto& [name, extent] : old_axes) {
    const auto position = positions.find(name);
    if (position != positions.end() && unguarded.contains(name) &&
        !is_always_in_bounds(position->second, extent, new_axes)) {
      position->second = minimum(position->second, extent - 1);
    }
  }
  return substitute(expr, positions);
}

bool is_data_free(const Expr& expr) {
  if (is_unwieldy(expr) || expr->op == Op::tuple) return false;
  if (expr->dtype != DType::i64 && expr->dtype != DType::boolean) return false;
  if (expr->op == Op::load || expr->op == Op::read || expr->op == Op::checked) return false;
  return std::ranges::all_of(expr->args, is_data_free);
}

}  // namespace hone
