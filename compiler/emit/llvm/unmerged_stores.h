#pragma once

namespace llvm {
class Module;
}

namespace hone {

/// For x86: keeps LLVM from merging neighbouring stores of vectors narrower than a register. When
/// they store one loaded value, as in repeating a row of four words, LLVM 19's merger leaves a
/// deleted node in its graph and crashes. Lowering has already made each store as wide as it can.
void keep_stores_unmerged(llvm::Module& module, int vector_bytes);

}  // namespace hone
