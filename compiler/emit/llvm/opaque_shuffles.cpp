#include "compiler/emit/llvm/opaque_shuffles.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <map>
#include <vector>

namespace hone {

void make_shuffles_opaque(llvm::Module& module) {
  // With fewer, as in a strided load, combining is quick and often finds something cheaper.
  constexpr size_t fewest = 48;
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* whole_vector = llvm::FixedVectorType::get(llvm::Type::getFloatTy(context), 16);
  std::vector<llvm::ShuffleVectorInst*> shuffles;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction);
      if (shuffle != nullptr && shuffle->getType() == whole_vector && !shuffle->changesLength() &&
          !shuffle->isSingleSource()) {
        shuffles.push_back(shuffle);
      }
    }
  }
  if (shuffles.size() < fewest) return;

  std::map<llvm::Constant*, llvm::GlobalVariable*> variables;
  for (llvm::ShuffleVectorInst* shuffle : shuffles) {
    llvm::Constant* pattern = shuffle->getShuffleMaskForBitcode();
    llvm::GlobalVariable*& variable = variables[pattern];
    if (variable == nullptr) {
      variable = new llvm::GlobalVariable(module, pattern->getType(), /*isConstant=*/false,
                                          llvm::GlobalValue::PrivateLinkage, pattern);
    }
    llvm::IRBuilder<> ir(shuffle);
    llvm::LoadInst* loaded = ir.CreateLoad(pattern->getType(), variable);
    loaded->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
    shuffle->replaceAllUsesWith(
        ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_ps_512, {},
                           {shuffle->getOperand(0), loaded, shuffle->getOperand(1)}));
    shuffle->eraseFromParent();
  }
}

}  // namespace hone
