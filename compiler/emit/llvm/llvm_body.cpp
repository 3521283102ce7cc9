#include "compiler/emit/llvm/llvm_body.h"

#include <llvm/IR/Module.h>

#include "compiler/emit/llvm/llvm_values.h"

namespace hone {

using llvm::BasicBlock;
using llvm::Value;

BodyEmitter::BodyEmitter(llvm::Module& module) : module_(module), ir_(module.getContext()) {}

void BodyEmitter::begin(const std::string& name, llvm::Type* result,
                        llvm::ArrayRef<llvm::Type*> parameters) {
  function_ = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                     llvm::GlobalValue::ExternalLinkage, name, module_);
  function_->setDoesNotThrow();
  ir_.SetInsertPoint(new_block("entry"));
}

BasicBlock* BodyEmitter::new_block(const std::string& name) {
  return BasicBlock::Create(ir_.getContext(), name, function_);
}

void BodyEmitter::emit(const Body& body) {
  for (const Statement& statement : body) {
    if (const auto* let = std::get_if<Let>(&statement.is)) {
      values_[let->variable->name] = emit(let->value);
    } else if (const auto* assign = std::get_if<Assign>(&statement.is)) {
      set_register(assign->variable, emit(assign->value));
    } else if (const auto* loop = std::get_if<For>(&statement.is)) {
      emit_loop(*loop);
    } else if (const auto* branch = std::get_if<Branch>(&statement.is)) {
      emit_branch(*branch);
    } else {
      emit_effect(statement);
    }
  }
}

void BodyEmitter::set_register(const Expr& variable, Value* value) {
  llvm::AllocaInst*& slot = registers_[variable->name];
  if (slot == nullptr) {
    BasicBlock& entry = function_->getEntryBlock();
    slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(value->getType());
  }
  ir_.CreateStore(value, slot);
}

void BodyEmitter::emit_loop(const For& loop) {
  Value* count = emit(loop.count);
  Value* zero = llvm::ConstantInt::get(count->getType(), 0);
  BasicBlock* before = ir_.GetInsertBlock();
  BasicBlock* body = new_block(loop.counter->name);
  BasicBlock* after = new_block("after");
  if (loop.count.as_integer().value_or(0) > 0) {
    ir_.CreateBr(body);
  } else {
    ir_.CreateCondBr(ir_.CreateICmpSGT(count, zero), body, after);
  }
  ir_.SetInsertPoint(body);
  llvm::PHINode* counter = ir_.CreatePHI(count->getType(), 2);
  values_[loop.counter->name] = counter;
  emit(loop.body);
  Value* next = ir_.CreateAdd(counter, llvm::ConstantInt::get(count->getType(), 1), "", true, true);
  counter->addIncoming(zero, before);
  counter->addIncoming(next, ir_.GetInsertBlock());
  ir_.CreateCondBr(ir_.CreateICmpNE(next, count), body, after);
  ir_.SetInsertPoint(after);
}

void BodyEmitter::emit_branch(const Branch& branch) {
  BasicBlock* then = new_block("then");
  BasicBlock* otherwise = new_block("else");
  BasicBlock* after = new_block("after");
  Value* lanes = emit(branch.condition);
  ir_.CreateCondBr(branch.condition->lanes > 1 ? ir_.CreateOrReduce(lanes) : lanes, then,
                   otherwise);
  for (const auto& [block, body] :
       {std::pair(then, &branch.then), std::pair(otherwise, &branch.otherwise)}) {
    ir_.SetInsertPoint(block);
    emit(*body);
    ir_.CreateBr(after);
  }
  ir_.SetInsertPoint(after);
}

Value* BodyEmitter::emit(const Expr& expr) {
  if (expr->op == Op::variable) {
    const auto slot = registers_.find(expr->name);
    return slot == registers_.end()
               ? values_.at(expr->name)
               : ir_.CreateLoad(slot->second->getAllocatedType(), slot->second);
  }
  if (expr->op == Op::read || expr->op == Op::gather || expr->op == Op::address) {
    Value* loaded = emit_load(expr);
    return expr->dtype == DType::boolean ? ir_.CreateIsNotNull(loaded) : loaded;
  }
  llvm::SmallVector<Value*, 3> args;
  for (size_t i = 0; i < (expr->op == Op::shuffle ? 2 : expr->args.size()); ++i)
    args.push_back(emit(expr[i]));
  return emit_operation(ir_, expr, args);
}

llvm::Type* BodyEmitter::memory_type(DType dtype, int lanes) {
  return llvm_type(ir_.getContext(), dtype == DType::boolean ? DType::u8 : dtype, lanes);
}

Value* BodyEmitter::address(const std::string& buffer, DType dtype, const Expr& index) {
  const std::optional<int64_t> offset =
      index->op == Op::add || index->op == Op::sub ? index[1].as_integer() : std::nullopt;
  if (!offset) return ir_.CreateGEP(memory_type(dtype), buffers_.at(buffer), emit(index));
  return ir_.CreateGEP(memory_type(dtype), address(buffer, dtype, index[0]),
                       ir_.getInt64(index->op == Op::add ? *offset : -*offset));
}

}  // namespace hone
