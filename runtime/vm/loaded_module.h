#pragma once

#include <string_view>
#include <vector>

#include "runtime/devices/cpu/code_image.h"
#include "runtime/devices/plugin/plugin.h"
#include "runtime/vm/bytecode.h"
#include "runtime/vm/module.h"
#include "runtime/vm/value.h"

namespace hone {

struct Module::Loaded {
  /// Throws `InputError` when this machine cannot run it.
  Loaded(vm::Executable contents, const std::string& device_name, bool with_code = true);

  /// One of those in `signatures`. Throws `InputError` when there is none.
  const vm::Function& find_function(std::string_view name) const;

  vm::Executable executable;
  CodeImage image;
  std::vector<KernelEntry> entries;  ///< For each of the executable's kernels.
  std::vector<vm::Value> weights;
  std::vector<FunctionSignature> signatures;

  std::optional<Plugin> plugin;  ///< If the target has an accelerator.

  gpu::Device* device = nullptr;  ///< For a GPU's module, which has the next two and no image.
  std::vector<std::vector<gpu::Function>> gpu_functions;  ///< For each launch of each kernel.
  std::vector<gpu::Array> gpu_weights;

 private:
  void load_on_gpu(const std::string& device_name);
};

}  // namespace hone
