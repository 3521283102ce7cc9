#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rpc/trial.h"
#include "runners/trial/cold_memory.h"
#include "runners/trial/expectation.h"
#include "runners/trial/fenced_tensor.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/module.h"

namespace hone {

using Seconds = std::chrono::duration<double>;

/// A trial module with its constants packed and its arguments found.
struct LoadedCode {
  Module module;
  Seconds call_limit;
  std::vector<FencedTensor> prepared;
  std::vector<Tensor> arguments;          ///< Of "main".
  std::vector<bool> is_constant;          ///< For each argument.
  std::vector<size_t> inputs;             ///< Which of the task's inputs the first arguments are.
  std::vector<gpu::Array> gpu_arguments;  ///< Their copies, when the code is for a GPU.
};

/// One task's inputs, outputs and reference, on which its schedules are checked and timed. It runs
/// generated code, so it belongs in a worker: a call that outlasts its limit ends the process with
/// SIGALRM.
class Harness {
 public:
  /// `cold_memory` is null unless the task's constants are to be cold.
  Harness(const TrialTask& task, Executor& executor, ColdMemory* cold_memory);

  LoadedCode load(std::string_view module, Seconds call_limit);

  /// Keeps what the plain schedule computes from the timed inputs, and from inputs with each
  /// `Oddity`, or for a foreign task from other random ones. Returns why that cannot serve, if so.
  std::optional<std::string> take_reference(LoadedCode plain);
  bool has_reference() const { return !cases_.empty(); }

  /// Runs the code once on each of those. Returns what it did wrong, if anything.
  std::optional<std::string> check(const LoadedCode& code);

  /// The seconds that one call takes, averaged over `calls` in a row.
  double sample(const LoadedCode& code, int calls);

  bool is_foreign() const { return task_.is_foreign; }
  bool has_cold_constants() const { return cold_memory_ != nullptr; }
  size_t memory_bytes() const;

 private:
  struct Case {
    std::string description;  ///< Follows a mismatch.
    Expectation expectation;
    std::byte unwritten{};  ///< What a foreign function finds in its integer outputs.
  };

  std::optional<size_t> find_input(const std::string& name) const;
  void guard_ends(const LoadedCode& code, bool faults) const;
  /// `inputs` are as many as the task's, but the code keeps its own constants.
  void call(const LoadedCode& code, const std::vector<Tensor>& inputs);
  Computation plain_computation(std::byte unwritten = {});
  void mark_unwritten(std::byte in_integers) const;
  void add_case(std::string description, std::vector<Tensor> inputs, std::byte unwritten = {});
  void take_given_inputs();
  void add_odd_cases();
  void add_second_draw();
  /// The arguments of each call in a sample; only one list when they are all the same.
  template <typename Argument>
  std::vector<std::vector<Argument>> arguments_for(const LoadedCode& code,
                                                   const std::vector<Argument>& own, int calls);
  std::optional<std::string> find_broken_fence(const LoadedCode& code) const;

  TrialTask task_;
  Executor* executor_;
  ColdMemory* cold_memory_;
  std::vector<FencedTensor> inputs_;
  std::vector<FencedTensor> outputs_;
  std::vector<Tensor> results_;  ///< The tensors of `outputs_`.
  std::optional<LoadedCode> plain_;
  std::vector<Case> cases_;        ///< The first has the timed inputs.
  gpu::Device* device_ = nullptr;  ///< With it, code runs on these copies of the tensors.
  std::vector<gpu::Array> gpu_inputs_;
  std::vector<gpu::Array> gpu_results_;
};

}  // namespace hone
