#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "compiler/frontend/onnx/parts.h"
#include "session/compiling/module_cache.h"

namespace hone::ort {

/// The modules of one part. ONNX Runtime runs calls whose shapes contradict what the model
/// declares: a batch that is still 1 inside a model that was made symbolic, or a mask of one row
/// whose dimension is named after the batch. Those calls get modules that trust less.
class PartModules {
 public:
  /// `options` must outlive it.
  PartModules(onnx::Part part, const CompileOptions& options, std::filesystem::path cache);

  /// It trusts all that is declared.
  const Module& usual() const { return usual_; }

  /// A module without the declarations that `inputs` contradict, or nothing if there are none. The
  /// inputs are those of `usual`. It is compiled at its first use.
  std::optional<Module> loosened_for(const std::vector<Tensor>& inputs);

 private:
  /// The number of an input, and of its axis.
  using Dimensions = std::set<std::pair<size_t, size_t>>;

  Dimensions contradicted_by(const std::vector<Tensor>& inputs) const;

  const CompileOptions& options_;
  std::filesystem::path cache_;
  Module usual_;
  onnx::Model model_;
  StoredTensors weights_;  ///< They stand in for ONNX Runtime's, which it frees.
  std::mutex mutex_;
  std::map<Dimensions, Module> loosened_;
};

}  // namespace hone::ort
