#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/devices/gpu/array.h"
#include "runtime/vm/module.h"

namespace hone {

namespace vm {
class Launcher;
class Machine;
}  // namespace vm

/// A function of the embedding program that modules call by name. `results` arrives allocated if
/// the call is one that fills its results, and otherwise empty, to be appended to. The tensors that
/// it is given are valid only during the call, and it may not use the executor that called it.
using HostFunction =
    std::function<void(std::span<const Tensor> args, std::vector<Tensor>& results)>;

/// A tensor in host memory, or on the GPU of the module that it is given to.
using AnyTensor = std::variant<Tensor, gpu::Array>;

/// One call of a kernel or routine, as a profiler sees it.
struct KernelEvent {
  std::string_view name;
  std::string_view source;  ///< The kernel's text; empty for a routine.
  std::span<const int64_t> sizes;
  int64_t bytes = 0;         ///< Of its inputs and outputs.
  int64_t weight_bytes = 0;  ///< The part of those that is in weights.
  std::chrono::nanoseconds time{};
};

/// Runs the functions of any modules, and owns the threads, arena and scratch that takes. Use one
/// for each calling thread. Workers spin for a moment after a call, then sleep.
///
/// A call throws `InputError` when an input does not fit the signature or an index that was read
/// from a tensor is out of range. The executor stays usable.
class Executor {
 public:
  /// Kernels run on the calling thread and `threads` - 1 workers.
  explicit Executor(int threads = 1, ThreadPool::Workers workers = ThreadPool::Workers::own);
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// Reads the inputs in place, or uploads them to the module's GPU, and returns new tensors.
  std::vector<Tensor> run(const Module& module, std::string_view function,
                          std::span<const Tensor> inputs);

  /// Writes straight into `outputs`, which must have the right shapes and overlap nothing else.
  /// After the first call at given sizes, kernels run with no allocation.
  void run_into(const Module& module, std::string_view function, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs);

  /// For a GPU's module, with tensors that are on `module.device()`. Kernels may not start until
  /// `wait`, so the module and the tensors must last until then. A failure drops all that waits.
  void enqueue(const Module& module, std::string_view function, std::span<const gpu::Array> inputs,
               std::span<const gpu::Array> outputs);

  /// For a GPU's module. Puts the work on a stream of the caller's, after that of the executor's
  /// earlier calls, and waits only where the host needs a value. It keeps the module meanwhile, and
  /// has read the host's tensors on return. An index that is out of range fails a later call, or
  /// `wait`. If the stream is capturing, what it records is valid while the executor lasts.
  std::vector<gpu::StreamArray> run_on(gpu::StreamHandle stream, const Module& module,
                                       std::string_view function,
                                       std::span<const AnyTensor> inputs);
  void run_into_on(gpu::StreamHandle stream, const Module& module, std::string_view function,
                   std::span<const AnyTensor> inputs, std::span<const AnyTensor> outputs);

  /// Holds `owner` until the calls on streams so far have finished.
  void keep(const std::shared_ptr<void>& owner);

  /// Finishes all calls, and returns the time of those that were enqueued by the GPU's clock.
  std::chrono::nanoseconds wait();

  void register_function(const std::string& name, HostFunction function);

  /// Tells `profiler` of every kernel call from now on. An empty function stops it.
  void set_profiler(std::function<void(const KernelEvent&)> profiler);

  /// While this is on, each kernel finds its scratch full of NaNs. One that reads what it never
  /// wrote then cannot pass a check on what an earlier kernel left there.
  void poison_scratch(bool on);

  /// A clock for timing calls on the CPU. It stands still while an argument that a function changes
  /// is being restored.
  std::chrono::nanoseconds clock() const;

  /// The most arena and scratch that any call has needed.
  int64_t peak_bytes() const;

  /// For borrowed workers to help.
  ThreadPool& pool();

  /// For a `Session`, which makes calls of its own.
  vm::Machine& machine();
  vm::Launcher& launcher_of(const Module& module);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A function with its arguments bound, to be called or timed with none.
class SavedCall {
 public:
  /// Runs the function once, which checks the inputs and sizes the outputs.
  SavedCall(Executor& executor, Module module, std::string function, std::vector<Tensor> inputs);

  /// Runs it again, into the same outputs.
  const std::vector<Tensor>& operator()();

  /// Runs it again, and returns how long that took. On a GPU, the tensors stay on the device, and
  /// the time is the device's own: the mean of enough calls to hide the cost of starting them.
  std::chrono::nanoseconds time();

  /// Takes over those of `other`'s inputs that equal its own, and its outputs of the same types.
  void share_tensors_with(const SavedCall& other);

  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  Executor* executor_;
  Module module_;
  std::string function_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<gpu::Array> gpu_inputs_;
  std::vector<gpu::Array> gpu_outputs_;
  int64_t gpu_calls_ = 0;  ///< In one timing; 0 until the first.
};

}  // namespace hone
