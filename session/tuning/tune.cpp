#include "session/tuning/tune.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "compiler/frontend/onnx/optional_inputs.h"
#include "compiler/frontend/onnx/parts.h"
#include "session/running/inputs.h"
#include "session/tuning/tune_program.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// The sizes of those dimensions that the program has.
DimensionSizes own_sizes(const Program& program, DimensionSizes sizes) {
  std::set<std::string> names;
  for (const Value& input : program.functions[0].parameters) {
    for (const Expr& extent : input.type.shape) names.merge(variables_of(extent));
  }
  for (Dimensions& entry : sizes)
    std::erase_if(entry, [&](const auto& size) { return !names.contains(size.first); });
  std::erase(sizes, Dimensions());
  return sizes;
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
                      const TuneOptions& options, Clock::time_point start) {
  std::ranges::stable_sort(parts, {}, &onnx::Part::operations);
  double work = 0;
  for (const onnx::Part& part : parts) work += part.operations;
  TuneReport all;
  for (size_t i = 0; i < parts.size() && !all.interrupted; ++i) {
    const double share = parts[i].operations / std::exchange(work, work - parts[i].operations);
    TuneOptions own = options;
    own.compile.sizes = own_sizes(parts[i].program, options.compile.sizes);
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

/// The parts that the provider for ONNX Runtime would claim. A sample is of the whole model's
/// inputs, so with one there are none.
std::vector<onnx::Part> parts_of(const std::filesystem::path& path, const TuneOptions& options) {
  if (!options.inputs.empty() || options.generation || !options.schedules.empty()) return {};
  onnx::Model model = onnx::read_model(path);
  onnx::choose_optional_inputs(model, {});
  return onnx::find_parts(model);
}

}  // namespace

TuneReport tune(const std::filesystem::path& model, const TuneOptions& options) {
  const Clock::time_point start = Clock::now();
  if (!devices_for(options.compile.target).key.empty() && !exists(model))
    read_program(model);  // Before a long wait, say so.
  try {
    return tune_program(
        model.filename(), [&] { return read_program(model, inputs_named_by(options.inputs)); },
        options);
  } catch (const UnsupportedModel& refusal) {
    std::vector<onnx::Part> parts = parts_of(model, options);
    if (parts.empty()) throw;
    options.warn(fmt::format("{}\nTuning the {} that the provider would claim", refusal.what(),
                             parts.size() == 1 ? "part" : fmt::format("{} parts", parts.size())));
    return tune_parts(model.filename(), std::move(parts), options, start);
  }
}

}  // namespace hone
