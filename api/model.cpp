#include "api/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "api/likely_sizes.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/verify.h"
#include "compiler/passes/optimize.h"
#include "compiler/schedule/rewrites.h"
#include "runtime/file.h"
#include "runtime/limits.h"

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

ModelTask task_at(const ModelKernel& kernel, const std::vector<std::string>& call,
                  const Dimensions& dimensions) {
  ModelTask task{&kernel, kernel.name};
  const std::vector<std::string> sizes = sizes_of(kernel.kernel);
  for (size_t i = 0; i < call.size(); ++i) {
    task.sizes[sizes[i]] = dimensions.at(call[i]);
    task.name += fmt::format("{}{}={}{}", i == 0 ? "[" : ",", call[i], dimensions.at(call[i]),
                             i + 1 == call.size() ? "]" : "");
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
  for (DistinctKernel& kernel : find_distinct_kernels(model.program, target).kernels) {
    for (std::vector<std::string>& call : kernel.calls) {
      for (std::string& size : call) rename(size, main.namesakes);
    }
    const bool tunable =
        std::any_of(kernel.calls.begin(), kernel.calls.end(),
                    [&](const auto& call) { return follows_from(call, model.dimensions); });
    model.kernels.push_back({std::move(kernel), tunable});
  }
  return model;
}

void require_dimensions(const std::vector<std::string>& dimensions, const DimensionSizes& sizes) {
  for (const auto& [name, values] : sizes) {
    if (contains(dimensions, name)) continue;
    if (dimensions.empty()) throw InputError("--dim {}: the model has no symbolic dimension", name);
    throw InputError("--dim {}: the model's symbolic dimensions are {}", name,
                     fmt::join(dimensions, ", "));
  }
}

std::vector<Dimensions> combinations(const std::vector<std::string>& dimensions,
                                     const DimensionSizes& sizes) {
  require_dimensions(dimensions, sizes);
  std::vector<Dimensions> all(1);
  for (const std::string& name : dimensions) {
    if (!sizes.contains(name) || sizes.at(name).empty()) {
      throw InputError("the dimension {0} is symbolic; give its size with --dim {0}=N", name);
    }
    const std::set<int64_t> values(sizes.at(name).begin(), sizes.at(name).end());
    if (all.size() * values.size() > limits::size_combinations)
      throw InputError("--dim gives more than {} combinations of sizes", limits::size_combinations);
    for (const Dimensions& partial : std::exchange(all, {})) {
      for (const int64_t value : values) all.emplace_back(partial)[name] = value;
    }
  }
  return all;
}

bool can_run_at(const Kernel& kernel, const Dimensions& sizes) try {
  verify(bind_sizes(kernel, {sizes.begin(), sizes.end()}));
  return true;
} catch (const InputError&) {
  return false;
}

std::vector<ModelTask> tasks_of(const Model& model, const DimensionSizes& sizes) {
  const std::vector<Dimensions> all = combinations(model.dimensions, sizes);
  std::vector<ModelTask> tasks;
  std::string impossible;
  for (const ModelKernel& kernel : model.kernels) {
    std::map<Dimensions, size_t> places;
    for (const std::vector<std::string>& call : kernel.calls) {
      if (!follows_from(call, model.dimensions)) continue;
      for (const Dimensions& dimensions : all) {
        ModelTask task = task_at(kernel, call, dimensions);
        if (!places.contains(task.sizes) && !can_run_at(kernel.kernel, task.sizes)) {
          impossible = task.name;
          continue;
        }
        const auto [place, is_new] = places.try_emplace(task.sizes, tasks.size());
        if (is_new) tasks.push_back(std::move(task));
        tasks[place->second].calls += 1 / static_cast<double>(all.size());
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
  return {.sizes = likely_sizes(model, kernel, sizes),
          .cold_constants = model.cold_constants && has_constants,
          .allow_winograd = model.allow_winograd || !has_winograd_form(kernel.kernel)};
}

}  // namespace hone
