#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/executor.h"
#include "runtime/vm/frame.h"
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

  int64_t peak_bytes() const { return arena_.peak_bytes() + launcher_.thread_scratch_bytes(); }

  std::map<std::string, HostFunction> host_functions;
  std::function<void(const KernelEvent&)> profiler;

 private:
  Frame& frame() { return frames_[depth_ - 1]; }
  Frame& push_frame(const Function& function);
  void pop_frame() { frames_[--depth_].leave(); }

  const Value& read(Frame& from, Operand operand) const {
    return is_weight(operand) ? module_->weights[weight_of(operand)] : from[operand];
  }
  const Value& read(Operand operand) { return read(frame(), operand); }
  Tensor view(Operand operand);

  void execute(const Instruction& instruction);
  void make_results(const Instruction& instruction);
  void take_results(const Instruction& instruction, std::span<const Tensor> tensors);
  const Variant& nearest_variant(const Instruction& instruction) const;
  void run_kernel(const Instruction& instruction);
  void reshape(const Instruction& instruction);
  void assign_results(const Instruction& instruction, Frame& to, Frame& from,
                      std::span<const Operand> values);
  void call(int32_t function, std::span<const Value> captured, std::span<const Operand> args);
  void make_closure(const Instruction& instruction);
  void call_host(const Instruction& instruction);
  void run_routine(const Instruction& instruction);
  void finish(const Instruction& instruction);

  Launcher launcher_;
  Arena arena_;
  std::deque<Frame> frames_;  ///< The first `depth_` are running.
  size_t depth_ = 0;
  const Module::Loaded* module_ = nullptr;
  Outputs* outputs_ = nullptr;
  std::vector<int64_t> kernel_sizes_;
  std::vector<void*> kernel_buffers_;
};

}  // namespace hone::vm
