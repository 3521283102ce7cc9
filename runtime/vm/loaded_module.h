#pragma once

#include <string_view>
#include <vector>

#include "runtime/code_image.h"
#include "runtime/module.h"
#include "runtime/vm/bytecode.h"
#include "runtime/vm/value.h"

namespace hone {

struct Module::Loaded {
  /// Throws `InputError` when this machine cannot run it.
  explicit Loaded(vm::Executable contents, bool with_code = true);

  /// One of those in `signatures`. Throws `InputError` when there is none.
  const vm::Function& find_function(std::string_view name) const;

  vm::Executable executable;
  CodeImage image;
  std::vector<KernelEntry> entries;  ///< For each of the executable's kernels.
  std::vector<vm::Value> weights;
  std::vector<FunctionSignature> signatures;
};

}  // namespace hone
