#include "runtime/vm/executor.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/vm/cpu_launcher.h"
#include "runtime/vm/gpu_launcher.h"
#include "runtime/vm/machine.h"

namespace hone {
namespace {

const vm::Function& function_giving(const Module& module, std::string_view name, size_t outputs) {
  const vm::Function& code = module.loaded().find_function(name);
  if (outputs != code.results.size())
    throw InputError("{} gives {} outputs, not {}", name, code.results.size(), outputs);
  return code;
}

gpu::Device& device_of(const Module& module) {
  if (module.device() == nullptr)
    throw InputError("the module is for a CPU; call it with tensors in host memory and no stream");
  return *module.device();
}

void require_on(const gpu::Device& device, std::span<const AnyTensor> tensors) {
  for (const AnyTensor& tensor : tensors) {
    const auto* array = std::get_if<gpu::Array>(&tensor);
    if (array != nullptr && array->device != &device)
      throw InputError("a tensor is not on the module's GPU");
  }
}

/// The GPU's copy of a parameter's default, if that is what the input is.
const vm::Value* default_on_gpu(const Module::Loaded& module, const vm::Destination& parameter,
                                const AnyTensor& input) {
  const auto* given = std::get_if<Tensor>(&input);
  if (given == nullptr || parameter.default_weight == vm::Destination::no_default) return nullptr;
  const Tensor& weight = module.executable.weights[parameter.default_weight];
  const bool is_same = given->bytes().data() == weight.bytes().data() &&
                       given->dtype() == weight.dtype() && given->shape() == weight.shape();
  return is_same ? &module.weights[parameter.default_weight] : nullptr;
}

}  // namespace

struct Executor::State {
  State(int threads, ThreadPool::Workers workers) : cpu(threads, workers), machine(cpu.pool()) {}

  vm::GpuLauncher& launcher_of(gpu::Device& device) {
    return gpus.try_emplace(&device, device).first->second;
  }
  vm::Launcher& launcher_of(const Module& module) {
    if (gpu::Device* device = module.device()) return launcher_of(*device);
    return cpu;
  }

  void run_on_gpu(const Module& module, const vm::Function& code, std::span<const AnyTensor> inputs,
                  vm::Outputs& outputs) {
    require_on(device_of(module), inputs);
    vm::GpuLauncher& launcher = launcher_of(device_of(module));
    std::vector<vm::Value> values;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const vm::Value* weight = i < code.parameters.size()
                                    ? default_on_gpu(module.loaded(), code.parameters[i], inputs[i])
                                    : nullptr;
      const auto take = [&](const auto& input) { return launcher.value_of(input); };
      values.push_back(weight != nullptr ? *weight : std::visit(take, inputs[i]));
    }
    machine.run({module.loaded(), code, launcher, outputs}, std::move(values));
  }

  void run_on(gpu::StreamHandle stream, const Module& module, const vm::Function& code,
              std::span<const AnyTensor> inputs, vm::Outputs& outputs) {
    machine.require_idle();
    vm::GpuLauncher& launcher = launcher_of(device_of(module));
    launcher.call_on(stream, [&] {
      launcher.keep(std::make_shared<Module>(module));
      run_on_gpu(module, code, inputs, outputs);
    });
  }

  vm::CpuLauncher cpu;
  std::map<gpu::Device*, vm::GpuLauncher> gpus;
  vm::Machine machine;
};

Executor::Executor(int threads, ThreadPool::Workers workers)
    : state_(std::make_unique<State>(threads, workers)) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

std::vector<Tensor> Executor::run(const Module& module, std::string_view function,
                                  std::span<const Tensor> inputs) {
  const vm::Function& code = module.loaded().find_function(function);
  vm::Launcher& launcher = state_->launcher_of(module);
  vm::HostOutputs outputs(launcher, code.results.size());
  state_->machine.run({module.loaded(), code, launcher, outputs}, inputs);
  launcher.end_call();
  return outputs.take();
}

void Executor::run_into(const Module& module, std::string_view function,
                        std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const vm::Function& code = function_giving(module, function, outputs.size());
  vm::Launcher& launcher = state_->launcher_of(module);
  vm::HostOutputs given(launcher, outputs);
  state_->machine.run({module.loaded(), code, launcher, given}, inputs);
  launcher.end_call();
}

void Executor::enqueue(const Module& module, std::string_view function,
                       std::span<const gpu::Array> inputs, std::span<const gpu::Array> outputs) {
  const vm::Function& code = function_giving(module, function, outputs.size());
  const std::vector<AnyTensor> places(outputs.begin(), outputs.end());
  require_on(device_of(module), places);
  state_->machine.require_idle();
  vm::GpuLauncher& launcher = state_->launcher_of(device_of(module));
  vm::GpuOutputs given(launcher, places);
  launcher.start_timing();
  state_->run_on_gpu(module, code, std::vector<AnyTensor>(inputs.begin(), inputs.end()), given);
}

std::vector<gpu::StreamArray> Executor::run_on(gpu::StreamHandle stream, const Module& module,
                                               std::string_view function,
                                               std::span<const AnyTensor> inputs) {
  const vm::Function& code = module.loaded().find_function(function);
  vm::NewGpuOutputs made(state_->launcher_of(device_of(module)), code.results.size());
  state_->run_on(stream, module, code, inputs, made);
  return made.take();
}

void Executor::run_into_on(gpu::StreamHandle stream, const Module& module,
                           std::string_view function, std::span<const AnyTensor> inputs,
                           std::span<const AnyTensor> outputs) {
  const vm::Function& code = function_giving(module, function, outputs.size());
  require_on(device_of(module), outputs);
  vm::GpuOutputs given(state_->launcher_of(device_of(module)), outputs);
  state_->run_on(stream, module, code, inputs, given);
}

void Executor::keep(const std::shared_ptr<void>& owner) {
  for (auto& [device, launcher] : state_->gpus) launcher.keep(owner);
}

std::chrono::nanoseconds Executor::wait() {
  std::chrono::nanoseconds time{};
  for (auto& [device, launcher] : state_->gpus) {
    time += launcher.wait();
    if (!state_->machine.is_running()) launcher.end_call();
  }
  return time;
}

void Executor::register_function(const std::string& name, HostFunction function) {
  state_->machine.host_functions[name] = std::move(function);
}

void Executor::set_profiler(std::function<void(const KernelEvent&)> profiler) {
  state_->machine.profiler = std::move(profiler);
}

void Executor::poison_scratch(bool on) { state_->machine.poisons_scratch = on; }

std::chrono::nanoseconds Executor::clock() const {
  return std::chrono::steady_clock::now().time_since_epoch() - state_->machine.restoring_time -
         state_->cpu.simulating_time();
}

int64_t Executor::peak_bytes() const {
  int64_t bytes = state_->cpu.peak_bytes();
  for (const auto& [device, launcher] : state_->gpus) bytes += launcher.peak_bytes();
  return bytes;
}

ThreadPool& Executor::pool() { return state_->cpu.pool(); }

vm::Machine& Executor::machine() { return state_->machine; }

vm::Launcher& Executor::launcher_of(const Module& module) { return state_->launcher_of(module); }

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

void SavedCall::share_tensors_with(const SavedCall& other) {
  const auto are_alike = [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && a.shape() == b.shape();
  };
  for (size_t i = 0; i < std::min(inputs_.size(), other.inputs_.size()); ++i) {
    const Tensor& theirs = other.inputs_[i];
    if (are_alike(inputs_[i], theirs) && std::ranges::equal(inputs_[i].bytes(), theirs.bytes()))
      inputs_[i] = theirs;
  }
  if (std::ranges::equal(outputs_, other.outputs_, are_alike)) outputs_ = other.outputs_;
}

std::chrono::nanoseconds SavedCall::time() {
  using namespace std::chrono_literals;
  if (module_.device() == nullptr) {
    const std::chrono::nanoseconds start = executor_->clock();
    (*this)();
    return executor_->clock() - start;
  }
  const auto mean_of = [&](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i)
      executor_->enqueue(module_, function_, gpu_inputs_, gpu_outputs_);
    return std::max(executor_->wait() / calls, 1ns);
  };
  if (gpu_calls_ == 0) {
    gpu_inputs_ = gpu::copies_of(*module_.device(), inputs_);
    gpu_outputs_ = gpu::copies_of(*module_.device(), outputs_);
    gpu_calls_ = std::clamp<int64_t>(1ms / mean_of(1), 1, 100);
  }
  return mean_of(gpu_calls_);
}

}  // namespace hone
