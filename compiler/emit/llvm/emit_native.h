#pragma once

#include <string>

#include "compiler/loops/loop_ir.h"
#include "runtime/target/target.h"

namespace hone {

enum class NativeFormat : uint8_t { llvm, assembly, object };

/// A CPU's code for lowered loops. It exports `symbol` as runtime/devices/cpu/kernel_abi.h
/// describes. Throws `LlvmCrash`.
std::string emit_native(const LoopKernel& loops, const Target& target, const std::string& symbol,
                        NativeFormat format);

}  // namespace hone
