#include "compiler/emit/llvm/emit_llvm.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include <cstddef>
#include <set>

#include "compiler/emit/llvm/llvm_body.h"
#include "compiler/loops/edit_loops.h"
#include "runtime/base/error.h"
#include "runtime/devices/cpu/kernel_abi.h"

namespace hone {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// Emits one function. Offsets into the ABI's structs are the host's; every target is 64-bit too.
class FunctionEmitter : public BodyEmitter {
 public:
  FunctionEmitter(const LoopKernel& kernel, llvm::Module& module)
      : BodyEmitter(module), kernel_(kernel) {}

  llvm::Function* emit_task(const Phase& phase, const std::string& name) {
    begin(name, ir_.getInt32Ty(), {ir_.getPtrTy(), ir_.getInt64Ty(), ir_.getPtrTy()});
    function_->setLinkage(llvm::GlobalValue::InternalLinkage);
    Value* context = function_->getArg(0);
    define_sizes(load_pointer(context, offsetof(KernelContext, sizes)));
    values_[phase.task->name] = function_->getArg(1);
    Value* arguments = load_pointer(context, offsetof(KernelContext, buffers));
    Value* scratch = load_pointer(context, offsetof(KernelContext, common_scratch));
    for (size_t i = 0; i < kernel_.buffers.size(); ++i) {
      const Buffer& buffer = kernel_.buffers[i];
      Value* base = buffer.scope == Buffer::Scope::scratch ? scratch : function_->getArg(2);
      buffers_[buffer.name] = buffer.is_argument()
                                  ? load_pointer(arguments, i * sizeof(void*))
                                  : ir_.CreatePtrAdd(base, emit(buffer.offset.value()));
    }
    for_each_statement(phase.body, [&](const Statement& statement) {
      if (const auto* write = std::get_if<Write>(&statement.is)) written_.insert(write->buffer);
      if (const auto* assembly = std::get_if<Assembly>(&statement.is)) {
        for (const Expr& operand : assembly->operands) {
          if (operand->op == Op::address) written_.insert(operand->name);
        }
      }
    });
    emit(phase.body);
    ir_.CreateRet(status(KernelStatus::ok));
    return function_;
  }

  void emit_entry(const std::string& name, const std::vector<llvm::Function*>& tasks) {
    begin(name, ir_.getInt32Ty(), {ir_.getPtrTy()});
    Value* context = function_->getArg(0);
    define_sizes(load_pointer(context, offsetof(KernelContext, sizes)));
    auto* type = llvm::FunctionType::get(ir_.getInt32Ty(),
                                         {ir_.getPtrTy(), ir_.getPtrTy(), ir_.getInt64Ty()}, false);
    Value* scratch = load_pointer(context, offsetof(KernelContext, common_scratch));
    for (const Buffer& buffer : kernel_.buffers) {
      if (buffer.scope != Buffer::Scope::scratch) continue;
      buffers_[buffer.name] = ir_.CreatePtrAdd(scratch, emit(buffer.offset.value()));
      written_.insert(buffer.name);
    }
    Value* parallel_for = load_pointer(context, offsetof(KernelContext, parallel_for));
    for (size_t i = 0; i < tasks.size(); ++i) {
      Value* result =
          ir_.CreateCall(type, parallel_for, {context, tasks[i], emit(kernel_.phases[i].count)});
      return_if(ir_.CreateICmpNE(result, status(KernelStatus::ok)), result);
    }
    ir_.CreateRet(status(KernelStatus::ok));
  }

  void emit_scratch_sizes(const std::string& name) {
    begin(name, ir_.getVoidTy(), {ir_.getPtrTy(), ir_.getPtrTy()});
    define_sizes(function_->getArg(0));
    ir_.CreateStore(emit(kernel_.scratch_bytes),
                    field(function_->getArg(1), offsetof(ScratchSizes, common_bytes)));
    ir_.CreateStore(emit(kernel_.thread_bytes),
                    field(function_->getArg(1), offsetof(ScratchSizes, thread_bytes)));
    ir_.CreateRetVoid();
  }

  void operator()(const Write& write) {
    const Expr& value = write.value;
    Value* stored = ir_.CreateZExtOrBitCast(emit(value), memory_type(value->dtype, value->lanes));
    Value* pointer = address(write.buffer, value->dtype, write.index);
    const llvm::Align alignment(byte_size(value->dtype));
    Value* mask = write.mask ? emit(*write.mask) : nullptr;
    if (write.index->lanes > 1) {
      ir_.CreateMaskedScatter(stored, pointer, alignment, mask);
    } else if (mask != nullptr) {
      ir_.CreateMaskedStore(stored, pointer, alignment, mask);
    } else {
      ir_.CreateAlignedStore(stored, pointer, alignment);
    }
  }

  void operator()(const Prefetch& hint) {
    // For reading, as data. A locality of 3 means the first-level cache.
    ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                        {address(hint.buffer, DType::u8, hint.offset), ir_.getInt32(0),
                         ir_.getInt32(4 - hint.cache), ir_.getInt32(1)});
  }

  void operator()(const FailIf& check) {
    Value* lanes = emit(check.condition);
    return_if(check.condition->lanes > 1 ? ir_.CreateOrReduce(lanes) : lanes,
              status(KernelStatus::index_out_of_range));
  }

  void operator()(const Assembly& assembly) {
    std::vector<Value*> operands;
    std::vector<llvm::Type*> types;
    std::string constraints;
    for (const Expr& operand : assembly.operands) {
      types.push_back(operands.emplace_back(emit(operand))->getType());
      constraints += "r,";
    }
    auto* type = llvm::FunctionType::get(ir_.getVoidTy(), types, false);
    ir_.CreateCall(llvm::InlineAsm::get(type, assembly.text, constraints + "~{memory}", true),
                   operands);
  }

  void operator()(const auto&) { HONE_UNREACHABLE(); }

 private:
  Value* status(KernelStatus value) { return ir_.getInt32(static_cast<uint32_t>(value)); }
  Value* field(Value* base, size_t offset) { return ir_.CreatePtrAdd(base, ir_.getInt64(offset)); }
  Value* load_pointer(Value* base, size_t offset) {
    return ir_.CreateLoad(ir_.getPtrTy(), field(base, offset));
  }

  void define_sizes(Value* sizes) {
    for (size_t i = 0; i < kernel_.sizes.size(); ++i) {
      values_[kernel_.sizes[i]] =
          ir_.CreateLoad(ir_.getInt64Ty(), field(sizes, i * sizeof(int64_t)));
    }
  }

  void return_if(Value* condition, Value* result) {
    BasicBlock* failed = new_block("failed");
    BasicBlock* passed = new_block("passed");
    ir_.CreateCondBr(condition, failed, passed);
    llvm::IRBuilder<>(failed).CreateRet(result);
    ir_.SetInsertPoint(passed);
  }

  void emit_effect(const Statement& statement) override { std::visit(*this, statement.is); }

  Value* emit_load(const Expr& expr) override {
    if (expr->op == Op::address) {
      return ir_.CreatePtrToInt(address(expr->name, DType::u8, expr[0] * expr->integer),
                                ir_.getInt64Ty());
    }
    return expr->op == Op::read ? emit_read(expr) : emit_gather(expr);
  }

  /// A read under a scalar guard goes to zeros instead, which needs no branch on any target.
  Value* zeros() {
    constexpr uint64_t widest_vector_bytes = 512;
    llvm::Type* type = llvm::ArrayType::get(ir_.getInt8Ty(), widest_vector_bytes);
    return module_.getOrInsertGlobal("zeros", type, [&] {
      auto* global =
          new llvm::GlobalVariable(module_, type, true, llvm::GlobalValue::PrivateLinkage,
                                   llvm::Constant::getNullValue(type), "zeros");
      global->setAlignment(llvm::Align(64));
      return global;
    });
  }

  Value* emit_read(const Expr& expr) {
    llvm::Type* type = memory_type(expr->dtype, expr->lanes);
    const llvm::Align alignment(byte_size(expr->dtype));
    Value* pointer = address(expr->name, expr->dtype, expr[0]);
    if (expr[1].as_integer() != 1) pointer = ir_.CreateSelect(emit(expr[1]), pointer, zeros());
    if (expr[2].as_integer() != 1) {
      return ir_.CreateMaskedLoad(type, pointer, alignment, emit(expr[2]),
                                  llvm::Constant::getNullValue(type));
    }
    llvm::LoadInst* load = ir_.CreateAlignedLoad(type, pointer, alignment);
    if (expr->lanes > 1 && keeps_load_order_) {
      load->setVolatile(true);
    } else if (!written_.contains(expr->name)) {
      load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(ir_.getContext(), {}));
    }
    return load;
  }

  Value* emit_gather(const Expr& expr) {
    llvm::Type* type = memory_type(expr->dtype, expr->lanes);
    Value* pointers = address(expr->name, expr->dtype, expr[0]);
    return ir_.CreateMaskedGather(type, pointers, llvm::Align(byte_size(expr->dtype)),
                                  emit(expr[1]), llvm::Constant::getNullValue(type));
  }

  const LoopKernel& kernel_;
  std::set<std::string> written_;
  /// For x86, LLVM gathers neighbouring loads at the first of them, which spills a full register
  /// tile.
  bool keeps_load_order_ = llvm::Triple(module_.getTargetTriple()).isX86();
};

}  // namespace

void emit_llvm(const LoopKernel& kernel, const std::string& symbol, llvm::Module& module) {
  std::vector<llvm::Function*> tasks;
  for (const Phase& phase : kernel.phases) {
    tasks.push_back(FunctionEmitter(kernel, module)
                        .emit_task(phase, fmt::format("{}.phase{}", symbol, tasks.size())));
  }
  FunctionEmitter(kernel, module).emit_entry(symbol, tasks);
  FunctionEmitter(kernel, module).emit_scratch_sizes(symbol + "_scratch");
}

}  // namespace hone
