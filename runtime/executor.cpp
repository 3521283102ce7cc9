#include "runtime/executor.h"

#include <utility>

#include "runtime/error.h"
#include "runtime/vm/machine.h"

namespace hone {

Executor::Executor(int threads) : machine_(std::make_unique<vm::Machine>(threads)) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

std::vector<Tensor> Executor::run(const Module& module, std::string_view function,
                                  std::span<const Tensor> inputs) {
  const vm::Function& code = module.loaded().find_function(function);
  vm::Outputs outputs(code.results.size());
  machine_->run(module.loaded(), code, inputs, outputs);
  return outputs.take();
}

void Executor::run_into(const Module& module, std::string_view function,
                        std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const vm::Function& code = module.loaded().find_function(function);
  if (outputs.size() != code.results.size()) {
    throw InputError("{} gives {} outputs, not {}", function, code.results.size(), outputs.size());
  }
  vm::Outputs given(outputs);
  machine_->run(module.loaded(), code, inputs, given);
}

void Executor::register_function(const std::string& name, HostFunction function) {
  machine_->host_functions[name] = std::move(function);
}

void Executor::set_profiler(std::function<void(const KernelEvent&)> profiler) {
  machine_->profiler = std::move(profiler);
}

int64_t Executor::peak_bytes() const { return machine_->peak_bytes(); }

SavedCall::SavedCall(Executor& executor, Module module, std::string function,
                     std::vector<Tensor> inputs)
    : executor_(&executor),
      module_(std::move(module)),
      function_(std::move(function)),
      inputs_(std::move(inputs)),
      outputs_(executor.run(module_, function_, inputs_)) {}

const std::vector<Tensor>& SavedCall::operator()() {
  executor_->run_into(module_, function_, inputs_, outputs_);
  return outputs_;
}

}  // namespace hone
