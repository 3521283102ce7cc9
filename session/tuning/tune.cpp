#include "session/tuning/tune.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "compiler/frontend/onnx/input_sizes.h"
#include "compiler/frontend/onnx/optional_inputs.h"
#include "compiler/frontend/onnx/parts.h"
#include "compiler/kernel/sizes.h"
#include "session/base/model_file.h"
#include "session/running/inputs.h"
#include "session/tuning/tune_problem.h"
#include "session/tuning/tune_program.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The combinations of the model's sizes. Those that no part depends on may be left out.
std::vector<Dimensions> combinations_for(const onnx::Model& model,
                                         const std::vector<onnx::Part>& parts,
                                         const DimensionSizes& given) {
  std::set<std::string> dimensions;
  for (const onnx::Part& part : parts) {
    for (const auto& [size, formula] : part.formulas) dimensions.merge(variables_of(formula));
  }
  NameSupply names;
  const onnx::InputSizes of_inputs(model.graph.inputs, names);
  for (const auto& [name, values] : sizes_by_name(given)) {
    if (of_inputs.contains(name)) dimensions.insert(name);
  }
  return combinations({dimensions.begin(), dimensions.end()}, given);
}

DimensionSizes own_sizes(const onnx::Part& part, const std::vector<Dimensions>& of_model) {
  std::set<Dimensions> sizes;
  for (const Dimensions& whole : of_model) {
    Dimensions own;
    for (const auto& [size, formula] : part.formulas)
      own[size] = evaluate_size(formula, {whole.begin(), whole.end()});
    if (!own.empty()) sizes.insert(std::move(own));
  }
  return {sizes.begin(), sizes.end()};
}

void add_to(TuneReport& all, TuneReport part) {
  all.search_seconds += part.search_seconds;
  all.trials += part.trials;
  for (const auto& [cause, count] : part.failed) all.failed[cause] += count;
  std::ranges::move(part.tasks, std::back_inserter(all.tasks));
  std::ranges::move(part.regions, std::back_inserter(all.regions));
  all.interrupted |= part.interrupted;
  all.ran_out_of_time |= part.ran_out_of_time;
}

/// Each part gets the share of what is left that it has of the work that is left.
TuneReport tune_parts(const std::string& name, std::vector<onnx::Part> parts,
                      const std::vector<Dimensions>& sizes, const TuneOptions& options,
                      Clock::time_point start) {
  std::ranges::stable_sort(parts, {}, &onnx::Part::operations);
  double work = 0;
  for (const onnx::Part& part : parts) work += part.operations;
  TuneReport all;
  for (size_t i = 0; i < parts.size() && !all.interrupted; ++i) {
    const double share = parts[i].operations / std::exchange(work, work - parts[i].operations);
    TuneOptions own = options;
    own.compile.sizes = own_sizes(parts[i], sizes);
    if (options.time) {
      const Seconds left = start + *options.time - Clock::now();
      own.time = std::chrono::ceil<std::chrono::milliseconds>(share * left);
      if (own.time->count() <= 0) break;
    }
    if (options.trials) {
      own.trials = std::llround(share * static_cast<double>(*options.trials - all.trials));
      if (own.trials < 1) continue;
    }
    add_to(all, tune_program(
                    fmt::format("{}, part {}", name, i + 1),
                    [&] { return std::move(parts[i].program); }, own));
  }
  all.seconds = Seconds(Clock::now() - start).count();
  return all;
}

}  // namespace

TuneReport tune(const std::filesystem::path& model, const TuneOptions& options) {
  if (is_problem_file(model)) return tune_problem(model, options);
  const Clock::time_point start = Clock::now();
  if (!devices_for(options.compile.target).key.empty() && !exists(model))
    read_program(model);  // Before a long wait, say so.
  try {
    return tune_program(
        model.filename(), [&] { return read_program(model, inputs_named_by(options.inputs)); },
        options);
  } catch (const UnsupportedModel& refusal) {
    // A sample is of the whole model's inputs, and so cannot serve a part.
    if (!options.inputs.empty() || options.generation || !options.schedules.empty()) throw;
    onnx::Model whole = onnx::read_model(model);
    onnx::choose_optional_inputs(whole, {});
    std::vector<onnx::Part> parts = onnx::find_parts(whole);
    if (parts.empty()) throw;
    options.warn(fmt::format("{}\nTuning the {} that the provider would claim", refusal.what(),
                             parts.size() == 1 ? "part" : fmt::format("{} parts", parts.size())));
    const std::vector<Dimensions> sizes = combinations_for(whole, parts, options.compile.sizes);
    return tune_parts(model.filename(), std::move(parts), sizes, options, start);
  }
}

}  // namespace hone
