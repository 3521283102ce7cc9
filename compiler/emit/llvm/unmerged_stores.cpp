#include "compiler/emit/llvm/unmerged_stores.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <utility>

namespace hone {

void keep_stores_unmerged(llvm::Module& module, int vector_bytes) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
      // A variable's stores must stay plain, or it would never become a register.
      if (store == nullptr || llvm::isa<llvm::AllocaInst>(store->getPointerOperand())) continue;
      const llvm::Type* type = store->getValueOperand()->getType();
      if (type->isVectorTy() &&
          std::cmp_less(type->getPrimitiveSizeInBits().getFixedValue(), 8 * vector_bytes)) {
        store->setVolatile(true);
      }
    }
  }
}

}  // namespace hone
