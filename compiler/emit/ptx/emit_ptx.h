#pragma once

#include <string>

#include "compiler/loops/loop_ir.h"
#include "runtime/target/target.h"

namespace hone::gpu {

/// PTX with an entry for each launch or, if `stops_early`, the LLVM IR that would become it. Throws
/// `InputError` for a GPU that is too old.
std::string emit_ptx(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol,
                     bool stops_early);

}  // namespace hone::gpu
