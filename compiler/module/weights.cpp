#include "compiler/module/weights.h"

#include <algorithm>
#include <string>

#include "compiler/kernel/canonical.h"
#include "compiler/module/kernel_function.h"
#include "compiler/module/parallel.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/module_file.h"

namespace hone {
namespace {

std::string function_name(size_t kernel) { return fmt::format("prepare{}", kernel); }

Module build_preparations(const std::vector<Kernel>& kernels, const Target& host) {
  std::vector<CompiledKernel> compiled(kernels.size());
  for_each_in_parallel(kernels.size(), [&](size_t i) {
    compiled[i] = compile_preparation(kernels[i], host, symbol_of(function_name(i)));
  });
  vm::Executable executable{.target = host};
  std::vector<std::string> objects;
  for (size_t i = 0; i < kernels.size(); ++i) {
    add_kernel_function(executable, function_name(i), kernels[i], compiled[i]);
    objects.push_back(std::move(compiled[i].object));
  }
  executable.image = backend_for(host).link(objects);
  return Module::from_bytes(vm::write_module(std::move(executable)));
}

}  // namespace

WeightTable::Identity WeightTable::identity_of(const Tensor& tensor) {
  return {tensor.bytes().data(), tensor.dtype(), tensor.shape()};
}

vm::Operand WeightTable::add(std::optional<Tensor> weight) {
  weights_.push_back(std::move(weight));
  return vm::weight_operand(weights_.size() - 1);
}

vm::Operand WeightTable::store(const Tensor& constant) {
  const auto [entry, is_new] = stored_.try_emplace(identity_of(constant));
  if (is_new) entry->second = add(constant);
  return entry->second;
}

std::vector<vm::Operand> WeightTable::prepare(const Kernel& prepare,
                                              const std::vector<Tensor>& inputs) {
  const Kernel canonical = canonicalize(prepare).kernel;
  const size_t kernel = std::find(kernels_.begin(), kernels_.end(), canonical) - kernels_.begin();
  if (kernel == kernels_.size()) kernels_.push_back(canonical);
  std::vector<Identity> identities(inputs.size());
  std::transform(inputs.begin(), inputs.end(), identities.begin(), identity_of);
  const auto [entry, is_new] = prepared_.try_emplace({kernel, identities}, preparations_.size());
  if (is_new) {
    std::vector<vm::Operand> outputs(prepare.outputs.size());
    for (vm::Operand& output : outputs) output = add(std::nullopt);
    preparations_.push_back({kernel, inputs, std::move(outputs)});
  }
  return preparations_[entry->second].outputs;
}

std::vector<Tensor> WeightTable::finish() && {
  const Target host = host_target();
  const Module module = build_preparations(kernels_, host);
  Executor executor(host.threads);
  for (Preparation& preparation : preparations_) {
    const Kernel& kernel = kernels_[preparation.kernel];
    const FunctionSignature& function = module.function(function_name(preparation.kernel));
    std::vector<Tensor> inputs;
    inputs.reserve(function.inputs.size());
    for (const TensorSignature& input : function.inputs) {
      const Tensor& given =
          preparation.inputs[kernel.find_input(input.name) - kernel.inputs.data()];
      inputs.push_back(given.reshaped(input.shape));  // The schedule may have merged axes.
    }
    preparation.inputs.clear();
    const std::vector<Tensor> outputs = executor.run(module, function.name, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      weights_[vm::weight_of(preparation.outputs[i])] = outputs[i];
    }
  }
  std::vector<Tensor> weights;
  weights.reserve(weights_.size());
  for (std::optional<Tensor>& weight : weights_) weights.push_back(std::move(weight.value()));
  return weights;
}

}  // namespace hone
