#pragma once

#include <string>

namespace llvm {
class TargetMachine;
}

namespace hone {

/// This thread's machine. Making one costs as much as compiling a small kernel, and threads may not
/// share it. Throws `InputError` for a triple that LLVM lacks.
llvm::TargetMachine& llvm_machine(const std::string& triple, const std::string& cpu,
                                  const std::string& features);

}  // namespace hone
