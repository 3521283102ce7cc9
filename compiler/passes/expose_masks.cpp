#include "compiler/passes/expose_masks.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/ops/known_elements.h"
#include "compiler/passes/access.h"
#include "compiler/passes/dataflow.h"
#include "compiler/passes/reindex.h"
#include "compiler/schedule/nest.h"

namespace hone {
namespace {

/// A mask is `constant` wherever `test`, of its own axes, has the value `holds`.
struct Bar {
  Expr test;
  bool holds;
  Expr constant;
};

/// The one output of an element-wise kernel, in terms of its inputs alone.
std::optional<Stage> as_one_map(Kernel kernel) {
  const auto is_map = [](const Stage& stage) { return stage.kind == Stage::Kind::map; };
  if (kernel.outputs.size() != 1 || !std::ranges::all_of(kernel.stages, is_map))
    return std::nullopt;
  kernel = remove_unused_stages(kernel);
  while (kernel.stages.size() > 1) {
    kernel = inline_stage(kernel, std::string(kernel.stages[0].name));
    if (std::ranges::any_of(kernel.stages, is_unwieldy, &Stage::value)) return std::nullopt;
  }
  return simplify(kernel).stages[0];
}

std::vector<Bar> bars_of(const Stage& mask) {
  std::vector<Bar> bars;
  for_each_node(mask.value, [&](const Expr& test) {
    if ((test->op != Op::less && test->op != Op::less_equal) || !is_data_free(test) ||
        axes_used(test, mask.axes).size() < 2)
      return;
    for (const bool holds : {false, true}) {
      const Expr value = ops::fold_literals(rewrite(mask.value, [&](const Expr& node) {
        return node == test ? integer_constant(DType::boolean, holds ? 1 : 0) : node;
      }));
      if (value->op == Op::constant && (value->dtype == DType::boolean || value->real == -INFINITY))
        bars.push_back({test, holds, value});
    }
  });
  return bars;
}

bool has_peak(const Kernel& kernel) {
  return std::ranges::any_of(kernel.stages, [](const Stage& stage) {
    return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::max &&
           is_plain_reduction(stage);
  });
}

/// `maker` gives the reader's `input`, perhaps under another shape.
void expose(const Kernel& maker, Kernel& reader, const Input& input) {
  const std::optional<Stage> mask = as_one_map(maker);
  if (!mask || element_count(mask->type().shape) != element_count(input.type.shape) ||
      element_count(input.type.shape) == 0)
    return;
  const std::vector<Bar> bars = bars_of(*mask);
  if (bars.empty()) return;
  const auto with_tests = [&](const Expr& node) {
    if (node->op != Op::load || node->name != input.name || is_indirect(node)) return node;
    const std::vector<Expr> at = reindex(node->args, input.type.shape, mask->type().shape);
    Bindings place;
    for (size_t d = 0; d < at.size(); ++d) place.emplace(mask->axes[d].name, at[d]);
    Expr value = node;
    for (const auto& [test, holds, constant] : bars) {
      const Expr here = substitute(test, place);
      value = holds ? select(here, constant, value) : select(here, value, constant);
    }
    return value;
  };
  reader = avoid_sizes_of(maker, reader);
  for (Stage& stage : reader.stages)
    stage = stage.with_expressions([&](const Expr& expr) { return rewrite(expr, with_tests); });
  reader = simplify(reader);
}

}  // namespace

Function expose_masks(const Function& function) {
  return with_blocks(function, [](Block block) {
    const Aliases aliases(block);
    std::map<std::string, const Kernel*> makers;
    for (Node& node : block.nodes) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      if (call == nullptr) continue;
      for (size_t i = 0; has_peak(call->kernel) && i < node.args.size(); ++i) {
        const auto maker = makers.find(aliases.root(node.args[i]));
        if (maker != makers.end())
          expose(*maker->second, call->kernel, Input(call->kernel.inputs[i]));
      }
      makers.emplace(node.results[0].name, &call->kernel);
    }
    return block;
  });
}

}  // namespace hone
