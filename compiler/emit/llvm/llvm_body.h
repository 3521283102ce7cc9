#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <unordered_map>

#include "compiler/loops/loop_ir.h"

namespace hone {

/// Translates the control flow and the values of one function. Memory, and what else differs
/// between a CPU and a GPU, is left to a subclass.
class BodyEmitter {
 public:
  explicit BodyEmitter(llvm::Module& module);
  virtual ~BodyEmitter() = default;

 protected:
  void begin(const std::string& name, llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters);
  llvm::BasicBlock* new_block(const std::string& name);

  void emit(const Body& body);
  llvm::Value* emit(const Expr& expr);
  void set_register(const Expr& variable, llvm::Value* value);

  /// A `read`, a `gather` or an `address`.
  virtual llvm::Value* emit_load(const Expr& expr) = 0;
  /// Any statement but `Let`, `Assign`, `For` and `Branch`.
  virtual void emit_effect(const Statement& statement) = 0;

  llvm::Type* memory_type(DType dtype, int lanes = 1);
  llvm::Value* address(const std::string& buffer, DType dtype, const Expr& index);

  llvm::Module& module_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  std::unordered_map<std::string, llvm::Value*> values_;
  std::unordered_map<std::string, llvm::Value*> buffers_;

 private:
  void emit_loop(const For& loop);
  void emit_branch(const Branch& branch);

  std::unordered_map<std::string, llvm::AllocaInst*> registers_;
};

}  // namespace hone
