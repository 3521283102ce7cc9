#pragma once

namespace llvm {
class Module;
}

namespace hone {

/// For AVX-512: turns the two-source shuffles of whole vectors into `vpermi2ps` with a pattern that
/// LLVM cannot see. It would pick that instruction anyway, but only after trying to combine each
/// chain of shuffles, which for a transpose takes as long as all else in selecting instructions.
void make_shuffles_opaque(llvm::Module& module);

}  // namespace hone
