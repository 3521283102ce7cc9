#include "session/model/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/graph/steps.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/verify.h"
#include "compiler/passes/optimize.h"
#include "compiler/schedule/cache_inputs.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "runtime/base/file.h"
#include "session/model/likely_sizes.h"

namespace hone {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

int64_t weight_bytes(const Program& program) {
  std::map<const std::byte*, int64_t> sizes;
  for (const Function& function : program.functions) {
    for_each_node(function.body, [&](const Node& node) {
      if (const auto* constant = std::get_if<Constant>(&node.operation))
        sizes[constant->tensor.bytes().data()] = std::ssize(constant->tensor.bytes());
    });
  }
  int64_t total = 0;
  for (const auto& [address, size] : sizes) total += size;
  return total;
}

const Function& main_of(const Program& program) {
  const Function* main = find_function(program, "main");
  if (main == nullptr) throw InputError("the program has no function main");
  return *main;
}

std::vector<std::string> input_dimensions(const Function& main) {
  std::vector<std::string> dimensions;
  for (const Value& parameter : main.parameters) {
    for (const Expr& extent : parameter.type.shape) {
      if (extent->op != Op::variable || main.namesakes.contains(extent->name)) continue;
      if (!contains(dimensions, extent->name)) dimensions.push_back(extent->name);
    }
  }
  return dimensions;
}

}  // namespace

bool Model::has_dimensions(const std::vector<std::string>& sizes) const {
  return std::ranges::all_of(
      sizes, [&](const auto& size) { return contains(dimensions, size) || spares.contains(size); });
}

Program read_program(const std::filesystem::path& path, const IsGiven& is_given) {
  if (has_extension(path, ".hmod")) {
    throw InputError("{} is already compiled; this needs an .onnx or .hone file", path.string());
  }
  return has_extension(path, ".hone") ? parse_program(read_file(path), path.string())
                                      : import_onnx(path, is_given);
}

Model prepare_model(const Program& program, const Target& target, const Decisions& decisions) {
  Model model{.target = target, .decisions = decisions};
  model.program = optimize(program, target, {}, [&](const Region& region) {
    if (std::ranges::count(model.regions, region) == 0) model.regions.push_back(region);
    return decisions.choose(region);
  });
  const Function& main = main_of(model.program);
  model.dimensions = input_dimensions(main);
  model.weight_bytes = weight_bytes(model.program);
  model.cold_constants = model.weight_bytes > std::max(target.l2_bytes, target.l3_bytes) / 2;
  DistinctKernels distinct = find_distinct_kernels(model.program, target);
  for (const auto& [name, value] : distinct.caches.spares) model.spares.insert(name);
  for (DistinctKernel& kernel : distinct.kernels) {
    for (std::vector<std::string>& call : kernel.calls) {
      for (std::string& size : call) rename(size, main.namesakes);
    }
    for (const auto& [size, namesake] : main.namesakes) {
      for (Expr& turns : kernel.turns) turns = substitute(turns, {{size, variable(namesake)}});
    }
    const bool tunable = std::any_of(kernel.calls.begin(), kernel.calls.end(),
                                     [&](const auto& call) { return model.has_dimensions(call); });
    model.kernels.push_back({std::move(kernel), tunable});
  }
  for (const KernelCall* call : calls_before_steps(model.program)) {
    if (const auto callee = distinct.callees.find(call); callee != distinct.callees.end())
      model.kernels[callee->second.kernel].feeds_a_step = true;
  }
  return model;
}

bool can_run_at(const Kernel& kernel, const Dimensions& sizes) try {
  verify(bind_sizes(kernel, {sizes.begin(), sizes.end()}));
  return true;
} catch (const InputError&) {
  return false;
}

SpaceOptions space_options(const Model& model, const ModelKernel& kernel, const Dimensions& sizes) {
  // An option that means nothing to this kernel must not make it another task.
  const bool may_be_cold = std::ranges::any_of(kernel.kernel.inputs, &Input::is_constant) ||
                           !cache_inputs(kernel.kernel).empty();
  const Accuracy allowed = kernel.feeds_a_step ? Accuracy::reorders : model.accuracy;
  return {.sizes = likely_sizes(model, kernel, sizes),
          .cold_constants = model.cold_constants && may_be_cold,
          .accuracy = has_rewrite(kernel.kernel, Accuracy::guarded) ? allowed : Accuracy::guarded,
          .precision = kernel.precision};
}

}  // namespace hone
