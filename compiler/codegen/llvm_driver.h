#pragma once

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <memory>
#include <optional>
#include <string>

/// What every target that goes through LLVM shares.
namespace hone {

/// This thread's machine. Making one costs as much as compiling a small kernel, and threads may not
/// share it. Throws `InputError` for a triple that LLVM lacks.
llvm::TargetMachine& llvm_machine(const std::string& triple, const std::string& cpu,
                                  const std::string& features);

void set_target(llvm::Module& module, const llvm::TargetMachine& machine);

/// Optimises the module with `passes`, which starts empty. Returns a file of the given type, or
/// without one the optimised IR.
std::string run_llvm(llvm::Module& module, llvm::TargetMachine& machine,
                     std::unique_ptr<llvm::legacy::PassManager> passes,
                     std::optional<llvm::CodeGenFileType> type);

}  // namespace hone
