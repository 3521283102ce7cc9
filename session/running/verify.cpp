#include "session/running/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/backends/plain.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/procedure.h"
#include "runners/trial/expectation.h"
#include "runners/trial/inputs.h"
#include "session/base/model_file.h"
#include "session/compiling/compile.h"
#include "session/model/instructions.h"
#include "session/planning/open_problem.h"
#include "session/remote/call_modules.h"
#include "session/remote/fleet.h"
#include "session/running/inputs.h"
#include "session/running/open_module.h"

namespace hone {
namespace {

std::vector<KernelPlan> plain_plans(const Model& model) {
  std::vector<KernelPlan> plans;
  for (const ModelKernel& kernel : model.kernels) {
    plans.push_back({.variants = {{plain_schedule(kernel.kernel, model.target)}}});
  }
  return plans;
}

/// That of the narrowest float type that the model computes in, or more if its products narrow.
double tolerance_for(const Model& model) {
  // Truncating both factors shrinks a product by less than this on average. Unlike the errors of
  // rounding, those of successive products add up.
  constexpr double shrinkage = 0x1p-10;
  double loosest = tolerance_of(DType::f64);
  double shrunk = 0;
  const auto note = [&](const Expr& node) {
    if (is_float(node->dtype)) loosest = std::max(loosest, tolerance_of(node->dtype));
  };
  for (const ModelKernel& kernel : model.kernels) {
    for (const Stage& stage : kernel.kernel.stages) for_each_node(stage.value, note);
    if (kernel.kernel.procedure) for_each_node(kernel.kernel.procedure->steps, note);
    if (kernel.precision == ProductPrecision::full) continue;
    loosest = std::max(loosest, tolerance_of(type_as_exact_as(kernel.precision)));
    shrunk += shrinkage * static_cast<double>(kernel.calls.size());
  }
  return loosest + shrunk;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return 0;
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    const double wanted = expected.get_float(i);
    const double difference = actual.get_float(i) - wanted;
    if (!std::isfinite(difference)) continue;
    error += difference * difference;
    size += wanted * wanted;
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

/// A loop that runs until its data converges would never end on a NaN.
bool may_loop(const Program& program) {
  bool found = false;
  for (const Function& function : program.functions) {
    for_each_node(function.body,
                  [&](const Node& node) { found = found || function_named_by(node) != nullptr; });
  }
  return found;
}

/// Compares the compiled model with the plain one.
struct Comparison {
  Computation compiled;
  Computation plain;
  double tolerance;

  void check_ordinary(const std::vector<Tensor>& inputs, std::span<OutputCheck> checks) const {
    const std::vector<Tensor> actual = compiled(inputs);
    Expectation expectation(inputs, plain, tolerance);
    const auto mismatches = expectation.find_mismatches(actual, plain);
    for (size_t i = 0; i < checks.size(); ++i) {
      const Reference& reference = expectation.references()[i];
      checks[i].relative_error = relative_error(actual[i], reference.expected());
      checks[i].problem = mismatches[i].value_or(
          reference.is_mostly_non_finite()
              ? "it is mostly not finite, which checks nothing; give real inputs"
              : "");
    }
  }

  /// Puts the oddity in those of the inputs that were not given.
  void check_odd(std::vector<Tensor> inputs, const GivenInputs& given, Oddity oddity,
                 std::span<OutputCheck> checks) const {
    bool differs = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (given[i] || !is_data(inputs[i])) continue;
      inputs[i] = with_oddity(inputs[i], oddity, i);
      differs = true;
    }
    if (!differs) return;
    std::optional<Expectation> expectation;
    try {
      expectation.emplace(inputs, plain, tolerance);
    } catch (const InputError&) {
      return;  // The model takes an index or a size from them.
    }
    const auto mismatches = expectation->find_mismatches(compiled(inputs), plain);
    for (size_t i = 0; i < checks.size(); ++i) {
      if (const auto& mismatch = mismatches[i]; mismatch && checks[i].problem.empty())
        checks[i].problem = fmt::format("{}, on inputs with {}", *mismatch, to_string(oddity));
    }
  }
};

/// The code is the user's, so it is checked as in tuning, in a sandbox.
std::vector<OutputCheck> verify_problem(const OpenProblem& problem) {
  const source::SourceBuilder& builder = problem.builder();
  const auto build = [&](const TrialTask& task, const std::string& candidate) {
    const Bytes module = candidate == source::reference_candidate
                             ? builder.build_reference(task.sizes, {})
                             : builder.build(source::parse_setting(candidate), task.sizes, {});
    return std::string(module.view());
  };
  const std::vector<ChosenSetting> settings = problem.settings();
  Fleet fleet(devices_for(problem.options().target), build);
  const auto limit =
      std::chrono::ceil<std::chrono::milliseconds>(problem.tasks().problem().timeout);
  std::vector<OutputCheck> checks;
  for (const ChosenSetting& chosen : settings) {
    const auto task = problem.tasks().at(chosen.sizes, fleet.target_to_time(), builder.compiler());
    const TrialCode code{source::to_text(chosen.setting)};
    fleet.submit({{.task = task->trial_task(1),
                   .plain = {task->reference()},
                   .incumbent = {task->reference()},
                   .candidates = {code},
                   .only_check = true,
                   .call_limit = limit,
                   .reference_limit = limit}});
    std::optional<FinishedOrder> finished;
    while (!finished) finished = fleet.wait(std::chrono::seconds(1));
    if (!finished->result.problem.empty()) throw Error("{}", finished->result.problem);
    const Measurement& outcome = finished->result.measurements.at(0);
    checks.push_back({problem.tasks().problem().tuned.function, chosen.sizes, std::nullopt,
                      outcome.failure == Failure::none
                          ? ""
                          : fmt::format("{}: {}", to_string(outcome.failure), outcome.detail)});
  }
  return checks;
}

}  // namespace

std::vector<OutputCheck> verify_model(const std::filesystem::path& path,
                                      const std::vector<std::string>& inputs,
                                      const CompileOptions& options) {
  if (is_problem_file(path)) {
    if (!inputs.empty()) throw InputError("a problem file names its own inputs");
    return verify_problem(OpenProblem(path, options));
  }
  CompileOptions taking_inputs = options;
  taking_inputs.is_given = inputs_named_by(inputs);
  const Model model = load_model(path, taking_inputs);
  const PortableModule compiled(compile(model, plan_kernels(model, options)));
  const FunctionSignature& main = compiled.module.function("main");
  const GivenInputs given = read_inputs(main, inputs);
  const std::vector<Dimensions> all_sizes = sizes_to_run(main, given, options.sizes);
  const PortableModule plain(compile(model, plain_plans(model)));
  const auto calls = [&](const PortableModule& module) {
    return [&](const std::vector<Tensor>& tensors) { return module.run(tensors, options.target); };
  };
  const Comparison comparison{calls(compiled), calls(plain), tolerance_for(model)};

  std::vector<OutputCheck> checks;
  for (const Dimensions& sizes : all_sizes) {
    const std::vector<Tensor> tensors = complete_inputs(compiled.module, given, sizes);
    for (const TensorSignature& output : main.outputs) checks.push_back({output.name, sizes});
    const std::span<OutputCheck> latest = std::span(checks).last(main.outputs.size());
    comparison.check_ordinary(tensors, latest);
    if (may_loop(model.program)) continue;
    for (const Oddity oddity : all_oddities) comparison.check_odd(tensors, given, oddity, latest);
  }
  return checks;
}

}  // namespace hone
