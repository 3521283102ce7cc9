#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "compiler/kernel/expr.h"

namespace hone {

/// The type of a value in registers. `bool` is `i1`.
llvm::Type* llvm_type(llvm::LLVMContext& context, DType dtype, int lanes = 1);

/// Translates one operation that touches no memory and names no variable.
llvm::Value* emit_operation(llvm::IRBuilder<>& ir, const Expr& expr,
                            std::span<llvm::Value* const> args);

}  // namespace hone
