#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/gpu_launcher.h"

namespace hone::vm {

/// Where the results of the outermost function go.
class Outputs {
 public:
  virtual ~Outputs() = default;

  /// Lends `value`, which is to become that output, the output's own memory to be computed in.
  /// Returns false if it cannot.
  virtual bool lend(size_t output, Value& value) = 0;

  /// Copies `value` unless it is already there. Throws `InputError` if it does not fit.
  virtual void deliver(size_t output, const Value& value, const std::string& name) = 0;
};

/// The caller's tensors, or new ones.
class HostOutputs final : public Outputs {
 public:
  HostOutputs(Launcher& launcher, std::span<const Tensor> given)
      : launcher_(&launcher), given_(given) {}
  HostOutputs(Launcher& launcher, size_t count) : launcher_(&launcher), made_(count) {}

  bool lend(size_t output, Value& value) override;
  void deliver(size_t output, const Value& value, const std::string& name) override;

  /// The new tensors.
  std::vector<Tensor> take();

 private:
  Launcher* launcher_;
  std::span<const Tensor> given_;
  std::vector<std::optional<Tensor>> made_;
};

/// The caller's tensors, each on a GPU or in host memory.
class GpuOutputs final : public Outputs {
 public:
  GpuOutputs(GpuLauncher& launcher, std::span<const AnyTensor> given)
      : launcher_(&launcher), given_(given) {}

  bool lend(size_t output, Value& value) override;
  void deliver(size_t output, const Value& value, const std::string& name) override;

 private:
  GpuLauncher* launcher_;
  std::span<const AnyTensor> given_;
};

/// New arrays on a GPU, for a call on a stream.
class NewGpuOutputs final : public Outputs {
 public:
  NewGpuOutputs(GpuLauncher& launcher, size_t count) : launcher_(&launcher), made_(count) {}

  bool lend(size_t output, Value& value) override;
  void deliver(size_t output, const Value& value, const std::string& name) override;

  std::vector<gpu::StreamArray> take() { return std::move(made_); }

 private:
  GpuLauncher* launcher_;
  std::vector<gpu::StreamArray> made_;
};

}  // namespace hone::vm
