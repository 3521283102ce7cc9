#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/vm/executor.h"
#include "runtime/vm/frame.h"
#include "runtime/vm/gpu_launcher.h"
#include "runtime/vm/launcher.h"
#include "runtime/vm/loaded_module.h"
#include "runtime/vm/outputs.h"

namespace hone::vm {

/// Runs bytecode. Frames are on the heap, so deep recursion is an error and not a crash.
class Machine {
 public:
  explicit Machine(int threads) : launcher_(threads) {}

  void run(const Module::Loaded& module, const Function& function, std::span<const Tensor> inputs,
           Outputs& outputs);

  /// As `Executor` describes them.
  void enqueue(const Module::Loaded& module, const Function& function,
               std::span<const gpu::Array> inputs, std::span<const gpu::Array> outputs);
  std::chrono::nanoseconds wait();
  int64_t peak_bytes() const;

  std::map<std::string, HostFunction> host_functions;
  std::function<void(const KernelEvent&)> profiler;
  bool poisons_scratch = false;

 private:
  void begin_call(const Module::Loaded& module, const Function& function, size_t inputs);

  /// `set_input` gives a parameter's register its value.
  void interpret(const Function& function, const auto& set_input) {
    try {
      Frame& first = push_frame(function);
      for (size_t i = 0; i < function.parameters.size(); ++i)
        set_input(i, first[function.parameters[i].place]);
      first.match(function.parameters, "input");
      while (depth_ > 0) execute(frame().next_instruction());
    } catch (...) {
      while (depth_ > 0) pop_frame();
      if (gpu_ != nullptr) gpu_->discard();
      throw;
    }
  }

  Frame& frame() { return frames_[depth_ - 1]; }
  Frame& push_frame(const Function& function);
  void pop_frame() { frames_[--depth_].leave(); }

  const Value& read(Frame& from, Operand operand) const {
    return is_weight(operand) ? module_->weights[weight_of(operand)] : from[operand];
  }
  const Value& read(Operand operand) { return read(frame(), operand); }
  /// On a GPU, these wait for the value and download it.
  Tensor view(Operand operand);
  template <typename T>
  T scalar(Operand operand);

  void execute(const Instruction& instruction);
  void make_results(const Instruction& instruction);
  void take_results(const Instruction& instruction, std::span<const Tensor> tensors);
  const Variant& nearest_variant(const Instruction& instruction);
  void run_kernel(const Instruction& instruction);
  void reshape(const Instruction& instruction);
  void assign_results(const Instruction& instruction, Frame& to, Frame& from,
                      std::span<const Operand> values);
  void call(int32_t function, std::span<const Value> captured, std::span<const Operand> args);
  void make_closure(const Instruction& instruction);
  void call_host(const Instruction& instruction);
  void run_routine(const Instruction& instruction);
  void finish(const Instruction& instruction);

  // machine_gpu.cpp
  void upload(const Tensor& tensor, Value& value);
  Tensor download(Operand operand);
  void place_on_gpu(const Destination& result, Value& value);
  void enqueue_kernel(const Instruction& instruction, const Variant& variant);
  void deliver_from_gpu(size_t output, const Value& value, const std::string& name);

  Launcher launcher_;
  Arena arena_;
  std::map<gpu::Device*, GpuLauncher> gpu_launchers_;
  GpuLauncher* gpu_ = nullptr;  ///< That of the running module, if it is a GPU's.
  std::deque<Frame> frames_;    ///< The first `depth_` are running.
  size_t depth_ = 0;
  const Module::Loaded* module_ = nullptr;
  Outputs* outputs_ = nullptr;  ///< Null when the results go to `gpu_outputs_`.
  std::span<const gpu::Array> gpu_outputs_;
  std::vector<int64_t> kernel_sizes_;
  std::vector<int64_t> kernel_extents_;
  std::vector<void*> kernel_buffers_;
};

}  // namespace hone::vm
