#pragma once

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <functional>
#include <memory>
#include <string>

#include "compiler/emit/llvm/emit_native.h"

/// What every target that goes through LLVM shares.
namespace hone {

/// The processor that code is for, in LLVM's names.
struct LlvmTarget {
  std::string triple;
  std::string cpu;
  std::string features;
};

using ModuleWork = std::function<std::string(llvm::Module&, llvm::TargetMachine&)>;

/// Calls `work` with an empty module for the target, and returns its result. Throws `InputError`
/// for a triple that LLVM lacks, and `LlvmCrash`.
std::string with_llvm_module(const LlvmTarget& target, const std::string& name,
                             const ModuleWork& work);

/// Optimises the module with `passes`, which starts empty. Returns it in that format.
std::string run_llvm(llvm::Module& module, llvm::TargetMachine& machine,
                     std::unique_ptr<llvm::legacy::PassManager> passes, NativeFormat format);

}  // namespace hone
