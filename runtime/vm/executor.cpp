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

void require_on(const gpu::Device& device, std::span<const gpu::Array> arrays) {
  for (const gpu::Array& array : arrays) {
    if (array.device != &device) throw InputError("a tensor is not on the module's GPU");
    if (array.memory.address.offset % 16 != 0)
      throw InputError("a tensor on a GPU must be aligned to 16 bytes");
  }
}

}  // namespace

struct Executor::State {
  explicit State(int threads) : cpu(threads), machine(cpu.pool()) {}

  vm::GpuLauncher& launcher_of(gpu::Device& device) {
    return gpus.try_emplace(&device, device).first->second;
  }
  vm::Launcher& launcher_of(const Module& module) {
    if (gpu::Device* device = module.device()) return launcher_of(*device);
    return cpu;
  }

  vm::CpuLauncher cpu;
  std::map<gpu::Device*, vm::GpuLauncher> gpus;
  vm::Machine machine;
};

Executor::Executor(int threads) : state_(std::make_unique<State>(threads)) {}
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
  gpu::Device* device = module.device();
  if (device == nullptr) throw InputError("the module is not for a GPU");
  require_on(*device, inputs);
  require_on(*device, outputs);
  vm::GpuLauncher& launcher = state_->launcher_of(*device);
  vm::GpuOutputs given(launcher, outputs);
  state_->machine.run({module.loaded(), code, launcher, given}, inputs);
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

int64_t Executor::peak_bytes() const {
  int64_t bytes = state_->cpu.peak_bytes();
  for (const auto& [device, launcher] : state_->gpus) bytes += launcher.peak_bytes();
  return bytes;
}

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
    const auto start = std::chrono::steady_clock::now();
    (*this)();
    return std::chrono::steady_clock::now() - start;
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
