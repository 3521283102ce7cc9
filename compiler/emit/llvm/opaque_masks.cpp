#include "compiler/emit/llvm/opaque_masks.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace hone {
namespace {

/// Zeros from a variable, which LLVM must take to hold anything.
llvm::Value* opaque_zeros(llvm::IRBuilder<>& ir, llvm::Module& module, llvm::VectorType* type) {
  llvm::Constant* variable = module.getOrInsertGlobal("zero", ir.getInt64Ty(), [&] {
    return new llvm::GlobalVariable(module, ir.getInt64Ty(), /*isConstant=*/false,
                                    llvm::GlobalValue::PrivateLinkage, ir.getInt64(0), "zero");
  });
  llvm::LoadInst* zero = ir.CreateLoad(type->getElementType(), variable);
  zero->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(ir.getContext(), {}));
  return ir.CreateVectorSplat(type->getElementCount(), zero);
}

}  // namespace

void make_masks_opaque(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (load == nullptr || load->getIntrinsicID() != llvm::Intrinsic::masked_load) continue;
      llvm::Use& mask = load->getArgOperandUse(load->arg_size() - 2);
      // AVX masks no narrower elements, so those are loaded one by one.
      if (llvm::isa<llvm::Constant>(mask) || load->getType()->getScalarSizeInBits() < 32) continue;
      llvm::IRBuilder<> ir(load);
      auto* words = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(load->getType()));
      llvm::Value* lanes = ir.CreateSExt(mask, words);
      mask = ir.CreateIsNeg(ir.CreateXor(lanes, opaque_zeros(ir, module, words)));
    }
  }
}

}  // namespace hone
