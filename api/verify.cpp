#include "api/verify.h"

#include <fmt/format.h>

#include <cmath>

#include "api/inputs.h"
#include "api/remote_device.h"
#include "compiler/schedule/plain.h"
#include "runners/trial/reference.h"

namespace hone {
namespace {

std::vector<KernelPlan> plain_plans(const Model& model) {
  std::vector<KernelPlan> plans;
  for (const ModelKernel& kernel : model.kernels) {
    plans.push_back({.variants = {{plain_schedule(kernel.kernel, model.target)}}});
  }
  return plans;
}

/// The float type with the widest tolerance among those that the model computes in.
DType precision_of(const Model& model) {
  DType loosest = DType::f64;
  for (const ModelKernel& kernel : model.kernels) {
    for (const Stage& stage : kernel.kernel.stages) {
      for_each_node(stage.value, [&](const Expr& node) {
        const DType dtype = node->dtype;
        if (is_float(dtype) && tolerance_of(dtype) > tolerance_of(loosest)) loosest = dtype;
      });
    }
  }
  return loosest;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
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

void compare(const Tensor& actual, const Tensor& expected, DType precision, OutputCheck& check) {
  if (actual.shape() != expected.shape()) {
    check.problem = fmt::format("its shape is [{}] and should be [{}]",
                                fmt::join(actual.shape(), ", "), fmt::join(expected.shape(), ", "));
    return;
  }
  check.relative_error = relative_error(actual, expected);
  const Reference reference(expected, precision);
  check.problem = reference.find_mismatch(actual).value_or("");
  if (check.problem.empty() && reference.is_mostly_non_finite()) {
    check.problem = "it is mostly not finite, which checks nothing; give real inputs";
  }
}

}  // namespace

std::vector<OutputCheck> verify_model(const std::filesystem::path& path,
                                      const std::vector<std::string>& inputs,
                                      const CompileOptions& options) {
  const Model model = load_model(path, options);
  const PortableModule compiled(compile(model, plan_kernels(model, options)));
  const FunctionSignature& main = compiled.module.function("main");
  const GivenInputs given = read_inputs(main, inputs);
  const std::vector<Dimensions> all_sizes = sizes_to_run(main, given, options.sizes);
  const PortableModule plain(compile(model, plain_plans(model)));
  const DType precision = precision_of(model);

  std::vector<OutputCheck> checks;
  for (const Dimensions& sizes : all_sizes) {
    const std::vector<Tensor> tensors = complete_inputs(compiled.module, given, sizes);
    const std::vector<Tensor> actual = compiled.run(tensors, options.target);
    const std::vector<Tensor> expected = plain.run(tensors, options.target);
    for (size_t i = 0; i < actual.size(); ++i) {
      checks.push_back({main.outputs[i].name, sizes});
      compare(actual[i], expected[i], precision, checks.back());
    }
  }
  return checks;
}

}  // namespace hone
