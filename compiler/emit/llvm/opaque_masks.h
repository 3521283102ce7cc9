#pragma once

namespace llvm {
class Module;
}

namespace hone {

/// For AVX without AVX-512: hides the computed masks of loads from instruction selection. When
/// LLVM 19 finds only late that such a mask is all false, it may load the whole vector, and so read
/// past a buffer's end.
void make_masks_opaque(llvm::Module& module);

}  // namespace hone
