#pragma once

namespace llvm {
class Module;
}

namespace hone {

/// Turns each store of a vector's first few lanes into plain stores of 4, 2 and 1 of them, say.
/// Only AVX-512 has a quick masked store: AVX2's takes dozens of cycles on AMD, and NEON has none.
void split_partial_stores(llvm::Module& module);

}  // namespace hone
