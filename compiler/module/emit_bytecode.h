#pragma once

#include <cstdint>
#include <vector>

#include "compiler/backends/compile_kernel.h"
#include "compiler/module/distinct_kernels.h"
#include "compiler/module/weights.h"
#include "runtime/vm/bytecode.h"

namespace hone {

struct CompiledVariant {
  int32_t index = 0;  ///< Among the module's kernels.
  size_t slot = 0;    ///< Among its kernel's.
  CompiledKernel compiled;
  Schedule schedule;
  /// One for each `SizeVariant` that it serves, with only the fields that say which extents.
  std::vector<vm::Variant> uses;
};

/// A program's kernels, with the variants of each of `distinct.kernels`.
struct CompiledKernels {
  DistinctKernels distinct;
  std::vector<std::vector<CompiledVariant>> variants;
  std::vector<Shape> extents;  ///< By which a call picks among them.
};

/// Translates one function. Each value has a register, released after its last use; results are
/// made in the caller's tensors; and a constant enters `weights` only as its code reads it.
vm::Function emit_bytecode(const Function& function, const Program& program,
                           const CompiledKernels& kernels, WeightTable& weights);

}  // namespace hone
