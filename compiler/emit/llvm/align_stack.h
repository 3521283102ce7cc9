#pragma once

namespace llvm {
class Module;
}

namespace hone {

/// Gives tasks a stack that is aligned for vectors of `bytes`. LLVM keeps only the ABI's 16, so
/// where a process's stack happens to start would decide whether spills straddle cache lines. Each
/// task is called through a function that aligns the stack, which spares it a frame pointer.
void align_stack(llvm::Module& module, int bytes);

}  // namespace hone
