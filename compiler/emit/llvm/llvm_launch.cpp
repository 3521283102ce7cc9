#include "compiler/emit/llvm/llvm_launch.h"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "compiler/loops/gpu_launch.h"

namespace hone::gpu {
namespace {

using llvm::Value;

constexpr unsigned global_space = 1;
constexpr unsigned shared_space = 3;

llvm::Align alignment_of(const Expr& value) {
  return llvm::Align(value->lanes * byte_size(value->dtype));
}

}  // namespace

llvm::Argument* LaunchEmitter::begin_launch(const LoopKernel& kernel, const Phase& launch,
                                            const std::string& name,
                                            llvm::CallingConv::ID convention) {
  const ThreadBlock& block = launch.block.value();
  const std::vector<Parameter> used = parameters_of(kernel, launch);
  std::vector<llvm::Type*> parameters(used.size(), ir_.getPtrTy(global_space));
  parameters.insert(parameters.end(), kernel.sizes.size(), ir_.getInt64Ty());
  parameters.insert(parameters.end(), block.tensor_maps.size(), ir_.getPtrTy());
  begin(name, ir_.getVoidTy(), parameters);
  function_->setConvergent();
  function_->setCallingConv(convention);

  llvm::Argument* argument = function_->arg_begin();
  for (const auto& [number, is_written] : used) {
    // These can come through the read-only cache. What is written is not `noalias`, which would
    // let a read of another thread's result move above the barrier.
    if (!is_written) {
      argument->addAttr(llvm::Attribute::NoAlias);
      argument->addAttr(llvm::Attribute::ReadOnly);
    }
    buffers_[kernel.buffers[number].name] = argument++;
  }
  for (const std::string& size : kernel.sizes) values_[size] = argument++;
  return argument;
}

void LaunchEmitter::emit_launch(const Phase& launch, llvm::Intrinsic::ID block,
                                llvm::Intrinsic::ID thread) {
  declare_shared(launch.block.value());
  values_[launch.task->name] = ir_.CreateIntrinsic(ir_.getInt32Ty(), block, {});
  values_[launch.block.value().thread->name] = ir_.CreateIntrinsic(ir_.getInt32Ty(), thread, {});
  emit(launch.body);
  ir_.CreateRetVoid();
}

/// With no elements, it is the dynamic shared memory that the host asks for.
Value* LaunchEmitter::new_shared(llvm::Type* element, int64_t count, int64_t alignment) {
  llvm::Type* type = llvm::ArrayType::get(element, count);
  auto* variable = new llvm::GlobalVariable(
      module_, type, false,
      count == 0 ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
      count == 0 ? nullptr : llvm::UndefValue::get(type),
      fmt::format("shared_{}", module_.global_size()), nullptr, llvm::GlobalValue::NotThreadLocal,
      shared_space);
  variable->setAlignment(llvm::Align(alignment));
  return variable;
}

void LaunchEmitter::declare_shared(const ThreadBlock& block) {
  if (dynamic_shared_bytes(block) == 0) {
    for (const Buffer& shared : block.shared)
      buffers_[shared.name] =
          new_shared(memory_type(shared.dtype), shared_elements(shared), shared.alignment);
    return;
  }
  Value* all = new_shared(ir_.getInt8Ty(), 0,
                          std::ranges::max(block.shared, {}, &Buffer::alignment).alignment);
  const std::vector<int64_t> offsets = shared_offsets(block);
  for (size_t i = 0; i < block.shared.size(); ++i)
    buffers_[block.shared[i].name] = ir_.CreateConstGEP1_64(ir_.getInt8Ty(), all, offsets[i]);
}

Value* LaunchEmitter::emit_load(const Expr& read) {
  if (read->op == Op::address) {
    Value* element =
        ir_.CreateGEP(ir_.getIntNTy(8 * read->integer), buffers_.at(read->name), emit(read[0]));
    return ir_.CreatePtrToInt(element, memory_type(read->dtype));
  }
  return ir_.CreateAlignedLoad(memory_type(read->dtype, read->lanes),
                               address(read->name, read->dtype, read[0]), alignment_of(read));
}

void LaunchEmitter::emit_effect(const Statement& statement) {
  if (std::holds_alternative<Barrier>(statement.is)) return emit_barrier();
  const auto& write = std::get<Write>(statement.is);
  Value* value = emit(write.value);
  ir_.CreateAlignedStore(value, address(write.buffer, write.value->dtype, write.index),
                         alignment_of(write.value));
}

}  // namespace hone::gpu
