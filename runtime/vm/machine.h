#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/frame.h"
#include "runtime/vm/launcher.h"
#include "runtime/vm/loaded_module.h"
#include "runtime/vm/outputs.h"

namespace hone::vm {

/// Runs bytecode, on whichever device its launcher stands for. Frames are on the heap, so deep
/// recursion is an error and not a crash.
class Machine {
 public:
  /// One call of a module's function.
  struct Call {
    const Module::Loaded& module;
    const Function& function;
    Launcher& launcher;
    Outputs& outputs;
    int64_t capacity = 0;  ///< Of the function's caches; with 0 they are ordinary tensors.
    bool wants_only_caches = false;
  };

  /// The pool's threads sort, whatever the device.
  explicit Machine(ThreadPool& pool) : pool_(&pool) {}

  // Kernels that the launcher has put off are left to the caller.
  void run(const Call& outermost, std::span<const Tensor> inputs);
  void run(const Call& outermost, std::vector<Value> inputs);
  /// None may be in the arena. For a GPU, it uploads those that have no address there.
  void run(const Call& outermost, std::span<const Value> inputs);

  bool is_running() const { return depth_ > 0; }
  /// Throws `InputError` if it is running.
  void require_idle() const;

  std::map<std::string, HostFunction> host_functions;
  std::function<void(const KernelEvent&)> profiler;
  bool poisons_scratch = false;
  std::chrono::nanoseconds restoring_time{};  ///< Of all calls so far.

 private:
  template <typename Input>
  void interpret(const Call& outermost, std::span<Input> inputs);
  void take_input(const Tensor& input, Value& value);
  static void take_input(Value& input, Value& value) { value = std::move(input); }
  void take_input(const Value& input, Value& value);
  void copy_in(const Tensor& tensor, Value& value);

  Frame& frame() { return frames_[depth_ - 1]; }
  Frame& push_frame(const Function& function);
  void pop_frame() { frames_[--depth_].leave(); }

  const Value& read(Frame& from, Operand operand) const {
    return is_weight(operand) ? module_->weights[weight_of(operand)] : from[operand];
  }
  const Value& read(Operand operand) { return read(frame(), operand); }
  /// These wait for the value, and copy it to the host if it is elsewhere.
  Tensor view(Operand operand);
  template <typename T>
  T scalar(Operand operand);

  void execute(const Instruction& instruction);
  void make_results(const Instruction& instruction);
  void take_results(const Instruction& instruction, std::span<const Tensor> tensors);
  const Variant& nearest_variant(const Instruction& instruction);
  void run_kernel(const Instruction& instruction);
  void profile_kernel(const Variant& variant, std::chrono::nanoseconds time) const;
  void reshape(const Instruction& instruction);
  void restore(const Instruction& instruction);
  void grow(const Instruction& instruction);
  void assign_results(const Instruction& instruction, Frame& to, Frame& from,
                      std::span<const Operand> values);
  void call(int32_t function, std::span<const Value> captured, std::span<const Operand> args);
  void make_closure(const Instruction& instruction);
  void call_host(const Instruction& instruction);
  void run_routine(const Instruction& instruction);
  void finish(const Instruction& instruction);
  void finish_early(const Instruction& instruction);
  void deliver(size_t result, Operand value);

  /// The variant that a kernel instruction took. Those of other layers have the same list.
  struct Choice {
    uint64_t call = 0;
    std::vector<int64_t> extents;
    size_t variant = 0;
  };

  ThreadPool* pool_;
  std::deque<Frame> frames_;  ///< The first `depth_` are running.
  size_t depth_ = 0;

  // Of the running call.
  const Module::Loaded* module_ = nullptr;
  Launcher* launcher_ = nullptr;
  Outputs* outputs_ = nullptr;
  bool wants_only_caches_ = false;
  uint64_t call_ = 0;            ///< Counts from 1.
  std::vector<Choice> choices_;  ///< By the first variant's kernel.

  // Kept for their capacity.
  std::vector<int64_t> kernel_sizes_;
  std::vector<int64_t> kernel_extents_;
  std::vector<KernelCall::Buffer> kernel_buffers_;
};

/// Throws `InputError` if the length is greater.
void require_within_capacity(int64_t length, int64_t capacity);

}  // namespace hone::vm
