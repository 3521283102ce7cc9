#pragma once

#include "compiler/emit/llvm/llvm_body.h"

namespace hone::gpu {

/// Translates one launch. NVIDIA's and AMD's back ends agree on the spaces of memory.
class LaunchEmitter : public BodyEmitter {
 public:
  using BodyEmitter::BodyEmitter;

 protected:
  /// Starts a function that takes what `parameters_of` says. Returns the first of the tensor maps.
  llvm::Argument* begin_launch(const LoopKernel& kernel, const Phase& launch,
                               const std::string& name, llvm::CallingConv::ID convention);
  /// Ends it, given the intrinsics that number the block and the thread.
  void emit_launch(const Phase& launch, llvm::Intrinsic::ID block, llvm::Intrinsic::ID thread);

  virtual void emit_barrier() = 0;
  void emit_effect(const Statement& statement) override;

 private:
  llvm::Value* emit_load(const Expr& read) override;
  llvm::Value* new_shared(llvm::Type* element, int64_t count, int64_t alignment);
  void declare_shared(const ThreadBlock& block);
};

}  // namespace hone::gpu
