#pragma once

#include <onnxruntime_cxx_api.h>

#include <memory>
#include <mutex>
#include <vector>

#include "integrations/onnxruntime/part_modules.h"
#include "runtime/vm/executor.h"

namespace hone::ort {

/// The executors of one session. Each call has one to itself, and they start no threads.
class Executors {
 public:
  /// It comes back when the pointer goes.
  std::shared_ptr<Executor> take(int threads);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Executor>> idle_;
};

/// Runs the node that stands for a part, on ONNX Runtime's own threads and tensors.
class CompiledPart : public OrtNodeComputeInfo {
 public:
  CompiledPart(std::shared_ptr<PartModules> modules, const Ort::ConstNode& fused,
               Executors& executors);

 private:
  void run(const Ort::KernelContext& context) const;
  void run_module(const Module& module, const std::vector<Tensor>& inputs,
                  const Ort::KernelContext& context) const;

  std::shared_ptr<PartModules> modules_;
  Executors* executors_;
  std::vector<size_t> inputs_;  ///< For each of the module's, its place among the node's.
  std::vector<size_t> outputs_;
};

}  // namespace hone::ort
