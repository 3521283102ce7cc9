#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Triple.h>

#include <string>

namespace llvm {
class TargetMachine;
}

namespace hone {

/// A triple, as this LLVM's functions take it.
inline auto triple_argument(const llvm::Triple& triple) {
#if LLVM_VERSION_MAJOR >= 21
  return triple;
#else
  return triple.str();
#endif
}

/// This thread's machine. Making one costs as much as compiling a small kernel, and threads may not
/// share it. Throws `InputError` for a triple that LLVM lacks.
llvm::TargetMachine& llvm_machine(const std::string& triple, const std::string& cpu,
                                  const std::string& features);

}  // namespace hone
