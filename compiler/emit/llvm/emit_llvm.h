#pragma once

#include <string>

#include "compiler/loops/loop_ir.h"

namespace llvm {
class Module;
}

namespace hone {

/// Adds the functions of runtime/devices/cpu/kernel_abi.h for `kernel` to `module`.
void emit_llvm(const LoopKernel& kernel, const std::string& symbol, llvm::Module& module);

}  // namespace hone
