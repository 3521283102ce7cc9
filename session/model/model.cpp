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

bool follows_from(const std::vector<std::string>& sizes,
                  const std::vector<std::string>& dimensions) {
  return std::all_of(sizes.begin(), sizes.end(),
                     [&](const std::string& size) { return contains(dimensions, size); });
}

/// The values of `sizes_of(kernel.kernel)` in a call, and what the caller names them.
struct SizedCall {
  const std::vector<std::string>* names;
  std::vector<int64_t> sizes;
  double count = 1;
};

std::vector<SizedCall> calls_in(const Model& model, const ModelKernel& kernel,
                                const ModelRun& run) {
  // A loop may call a kernel at a new size each time.
  constexpr size_t most_seen_sizes = 8;
  std::vector<SizedCall> calls;
  if (std::ranges::any_of(kernel.calls, [&](const auto& names) {
        return !follows_from(names, model.dimensions);
      })) {
    for (const KernelCalls& seen : run.calls) {
      if (seen.source == kernel.text)
        calls.push_back({kernel.calls.data(), seen.sizes, static_cast<double>(seen.count)});
    }
    std::ranges::stable_sort(calls, std::greater(), &SizedCall::count);
    calls.resize(std::min(calls.size(), most_seen_sizes));
    if (!calls.empty()) return calls;
  }
  for (const std::vector<std::string>& names : kernel.calls) {
    if (!follows_from(names, model.dimensions)) continue;
    SizedCall& call = calls.emplace_back(SizedCall{&names});
    for (const std::string& name : names) call.sizes.push_back(run.sizes.at(name));
  }
  return calls;
}

ModelTask task_at(const ModelKernel& kernel, const SizedCall& call) {
  ModelTask task{&kernel, kernel.name};
  const std::vector<std::string> sizes = sizes_of(kernel.kernel);
  for (size_t i = 0; i < sizes.size(); ++i) {
    task.sizes[sizes[i]] = call.sizes.at(i);
    task.name += fmt::format("{}{}={}{}", i == 0 ? "[" : ",", call.names->at(i), call.sizes[i],
                             i + 1 == sizes.size() ? "]" : "");
  }
  return task;
}

}  // namespace

Program read_program(const std::filesystem::path& path, const IsGiven& is_given) {
  if (has_extension(path, ".hmod")) {
    throw InputError("{} is already compiled; this needs an .onnx or .hone file", path.string());
  }
  return has_extension(path, ".hone") ? parse_program(read_file(path), path.string())
                                      : import_onnx(path, is_given);
}

Model prepare_model(const Program& program, const Target& target) {
  Model model{.program = optimize(program, target), .target = target};
  const Function& main = main_of(model.program);
  model.dimensions = input_dimensions(main);
  model.weight_bytes = weight_bytes(model.program);
  model.cold_constants = model.weight_bytes > std::max(target.l2_bytes, target.l3_bytes) / 2;
  DistinctKernels distinct = find_distinct_kernels(model.program, target);
  for (DistinctKernel& kernel : distinct.kernels) {
    for (std::vector<std::string>& call : kernel.calls) {
      for (std::string& size : call) rename(size, main.namesakes);
    }
    const bool tunable =
        std::any_of(kernel.calls.begin(), kernel.calls.end(),
                    [&](const auto& call) { return follows_from(call, model.dimensions); });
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

std::vector<ModelTask> tasks_of(const Model& model, const std::vector<ModelRun>& runs) {
  std::vector<ModelTask> tasks;
  std::string impossible;
  for (const ModelKernel& kernel : model.kernels) {
    std::map<Dimensions, size_t> places;
    for (size_t run = 0; run < runs.size(); ++run) {
      for (const SizedCall& call : calls_in(model, kernel, runs[run])) {
        ModelTask task = task_at(kernel, call);
        if (!places.contains(task.sizes) && !can_run_at(kernel.kernel, task.sizes)) {
          impossible = task.name;
          continue;
        }
        const auto [place, is_new] = places.try_emplace(task.sizes, tasks.size());
        if (is_new) tasks.push_back(std::move(task));
        tasks[place->second].calls += call.count / static_cast<double>(runs.size());
        tasks[place->second].runs.insert(run);
      }
    }
  }
  if (tasks.empty() && !impossible.empty())
    throw InputError("{} cannot run: an extent is negative or too large", impossible);
  return tasks;
}

SpaceOptions space_options(const Model& model, const ModelKernel& kernel, const Dimensions& sizes) {
  // An option that means nothing to this kernel must not make it another task.
  const bool has_constants = std::ranges::any_of(kernel.kernel.inputs, &Input::is_constant);
  const Accuracy allowed = kernel.feeds_a_step ? Accuracy::reorders : model.accuracy;
  return {.sizes = likely_sizes(model, kernel, sizes),
          .cold_constants = model.cold_constants && has_constants,
          .accuracy = has_rewrite(kernel.kernel, Accuracy::guarded) ? allowed : Accuracy::guarded};
}

}  // namespace hone
