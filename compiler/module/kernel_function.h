#pragma once

#include <span>
#include <string>

#include "compiler/backends/compile_kernel.h"
#include "runtime/vm/bytecode.h"
#include "runtime/vm/module.h"

namespace hone {

/// The buffers that compiled code reads: all but the kernel's outputs.
std::span<const std::string> buffers_read(const Kernel& kernel, const CompiledKernel& compiled);

/// Compiles a `CompiledKernel::prepare`, which runs too seldom to be worth tuning.
CompiledKernel compile_preparation(const Kernel& prepare, const Target& target,
                                   const std::string& symbol);

/// A symbol that no library of the host defines.
inline std::string symbol_of(const std::string& name) { return "hone_" + name; }

/// Adds a function that runs the compiled kernel once, at the given sizes. It takes `buffers_read`
/// and returns the kernel's outputs. The kernel's symbol must be `symbol_of(name)`.
void add_kernel_function(vm::Executable& executable, const std::string& name, const Kernel& kernel,
                         const CompiledKernel& compiled, const Dimensions& sizes = {});

}  // namespace hone
