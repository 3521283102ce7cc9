#include "compiler/emit/llvm/align_stack.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <vector>

namespace hone {
namespace {

void call_through_aligner(llvm::Function& task) {
  llvm::Function* aligner = llvm::Function::Create(task.getFunctionType(), task.getLinkage(),
                                                   task.getName() + ".aligned", task.getParent());
  aligner->setDoesNotThrow();
  aligner->addFnAttr("stackrealign");
  task.replaceAllUsesWith(aligner);
  task.addFnAttr(llvm::Attribute::NoInline);
  llvm::IRBuilder<> ir(llvm::BasicBlock::Create(task.getContext(), "entry", aligner));
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& argument : aligner->args()) arguments.push_back(&argument);
  ir.CreateRet(ir.CreateCall(&task, arguments));
}

}  // namespace

void align_stack(llvm::Module& module, int bytes) {
  constexpr int given_by_abi = 16;
  if (bytes <= given_by_abi) return;
  module.setOverrideStackAlignment(bytes);
  std::vector<llvm::Function*> tasks;
  for (llvm::Function& function : module) {
    if (function.hasInternalLinkage()) {
      tasks.push_back(&function);
    } else if (!function.isDeclaration()) {
      function.addFnAttr("stackrealign");
    }
  }
  for (llvm::Function* task : tasks) call_through_aligner(*task);
}

}  // namespace hone
