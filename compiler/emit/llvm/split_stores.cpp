#include "compiler/emit/llvm/split_stores.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <bit>
#include <optional>

namespace hone {
namespace {

/// How many lanes are set, if the mask is a constant and they are its first.
std::optional<unsigned> leading_lanes(const llvm::Value* mask) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  if (constant == nullptr) return std::nullopt;
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  unsigned count = 0;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    if (constant->getAggregateElement(lane)->isNullValue()) continue;
    if (lane != count++) return std::nullopt;
  }
  return count;
}

void split(llvm::IntrinsicInst& store, unsigned count) {
  llvm::IRBuilder<> ir(&store);
  llvm::Value* vector = store.getArgOperand(0);
  llvm::Type* element = vector->getType()->getScalarType();
  for (unsigned first = 0; first < count;) {
    const unsigned width = std::bit_floor(count - first);
    ir.CreateAlignedStore(
        ir.CreateShuffleVector(vector, llvm::createSequentialMask(first, width, 0)),
        ir.CreateConstGEP1_64(element, store.getArgOperand(1), first),
        llvm::Align(element->getScalarSizeInBits() / 8));
    first += width;
  }
  store.eraseFromParent();
}

}  // namespace

void split_partial_stores(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
      if (const auto count = leading_lanes(call->getArgOperand(call->arg_size() - 1)))
        split(*call, *count);
    }
  }
}

}  // namespace hone
