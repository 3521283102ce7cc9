#include "compiler/kernel/canonical.h"

#include <algorithm>
#include <set>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/rename.h"
#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

std::string stage_prefix(const Stage& stage) {
  if (stage.kind == Stage::Kind::reduce) return std::string(to_string(stage.combiner));
  if (stage.kind == Stage::Kind::map) return "map";
  return stage.kind == Stage::Kind::scan ? "scan" : "scatter";
}

Renaming canonical_tensor_names(const Kernel& kernel) {
  Renaming names;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    names.emplace(kernel.inputs[i].name, fmt::format("x{}", i));
  }
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    names.emplace(kernel.stages[i].name, fmt::format("{}{}", stage_prefix(kernel.stages[i]), i));
  }
  return names;
}

/// Sizes that stand alone as an extent come first, since inside a product the order of appearance
/// depends on the old names.
Renaming canonical_size_names(const Kernel& kernel) {
  Renaming names;
  const auto add = [&](const std::string& size) {
    names.emplace(size, fmt::format("n{}", names.size()));
  };
  const auto add_lone = [&](const TensorType& type) {
    for (const Expr& extent : type.shape) {
      if (extent->op == Op::variable) add(extent->name);
    }
  };
  for (const Input& input : kernel.inputs) add_lone(input.type);
  for (const Stage& stage : kernel.stages) add_lone(stage.type());
  for (const std::string& size : sizes_of(kernel)) add(size);
  return names;
}

void number_accumulators(TupleCombiner& combiner) {
  Renaming names;
  for (const Accumulator& each : combiner.accumulators)
    names.emplace(each.name, fmt::format("a{}", names.size()));
  for (Accumulator& each : combiner.accumulators) {
    rename(each.name, names);
    each.merged = rename_tensors(each.merged, names);
  }
  combiner.result = rename_tensors(combiner.result, names);
}

Stage canonical_stage(Stage stage, Renaming names) {
  for (size_t i = 0; i < stage.axes.size(); ++i) names[stage.axes[i].name] = fmt::format("i{}", i);
  for (size_t i = 0; i < stage.inner_axes.size(); ++i) {
    names[stage.inner_axes[i].name] = fmt::format("r{}", i);
  }
  if (stage.kind == Stage::Kind::map) stage.combiner = Stage().combiner;
  if (stage.combiner == Combiner::tuple) number_accumulators(stage.tuple);
  return rename_variables(stage, names);
}

Expr blank() { return variable("_"); }

/// Blanks every part of `expr` that depends on no axis and no tensor.
Expr blank_constants(const Expr& expr, const std::vector<std::string>& sizes) {
  return rewrite(expr, [&](const Expr& node) {
    if (node->op == Op::load) return node;
    if (node->op == Op::variable && std::ranges::count(sizes, node->name) == 0) return node;
    const bool is_blank =
        std::ranges::all_of(node->args, [](const Expr& arg) { return arg == blank(); });
    return is_blank ? blank() : node;
  });
}

}  // namespace

CanonicalKernel canonicalize(const Kernel& kernel) {
  Kernel result = rename_tensors(simplify(kernel), canonical_tensor_names(kernel));
  result.name = std::string("k");  // A bare literal draws a false overflow warning from g++ 12.
  const Renaming size_names = canonical_size_names(result);
  Bindings bindings;
  Renaming original_names;
  for (const auto& [from, to] : size_names) {
    bindings.emplace(from, variable(to));
    original_names.emplace(to, from);
  }
  result.inputs = bind_sizes({.inputs = result.inputs}, bindings).inputs;
  for (Stage& stage : result.stages) stage = canonical_stage(stage, size_names);
  if (result.procedure) result.procedure = adapted(*result.procedure, {}, bindings);

  // Again, because the order of a sum's terms follows their names.
  CanonicalKernel canonical{simplify(result), {}};
  for (const std::string& size : sizes_of(canonical.kernel)) {
    canonical.original_sizes.push_back(original_names.at(size));
  }
  return canonical;
}

std::string canonical_text(const Kernel& kernel) {
  return fmt::format("version {}\n{}", language_version, to_text(canonicalize(kernel).kernel));
}

std::string structure_text(const Kernel& kernel) {
  Kernel structure = canonicalize(kernel).kernel;
  const std::vector<std::string> sizes = sizes_of(structure);
  for (Input& input : structure.inputs) std::ranges::fill(input.type.shape, blank());
  for (Stage& stage : structure.stages) {
    stage = stage.with_expressions([&](const Expr& expr) { return blank_constants(expr, sizes); });
    for (Axis& axis : stage.axes) axis.extent = blank();
    for (Axis& axis : stage.inner_axes) axis.extent = blank();
  }
  return fmt::format("version {}\n{}", language_version, to_text(structure));
}

}  // namespace hone
