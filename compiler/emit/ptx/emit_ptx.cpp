#include "compiler/emit/ptx/emit_ptx.h"

#include <fmt/format.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <array>

#include "compiler/emit/llvm/llvm_driver.h"
#include "compiler/emit/llvm/llvm_launch.h"
#include "compiler/emit/llvm/llvm_values.h"
#include "compiler/loops/gpu_launch.h"
#include "runtime/base/error.h"

namespace hone::gpu {
namespace {

using llvm::Value;

/// LLVM's letter for the kind of register that holds a value in inline assembly.
char constraint_of(const Expr& value) {
  if (value->dtype == DType::boolean) return 'b';
  if (value->dtype == DType::f32) return 'f';
  HONE_CHECK(is_integer(value->dtype) && byte_size(value->dtype) >= 4);
  return byte_size(value->dtype) == 8 ? 'l' : 'r';
}

class EntryEmitter : public LaunchEmitter {
 public:
  using LaunchEmitter::LaunchEmitter;

  void emit_entry(const LoopKernel& kernel, const Phase& launch, const Gpu& gpu,
                  const std::string& name) {
    const ThreadBlock& block = launch.block.value();
    llvm::Argument* argument = begin_launch(kernel, launch, name, llvm::CallingConv::PTX_Kernel);
    declare("maxntid", block.threads);
    // The assembler spills a few values to fit in another block, even where shared memory has no
    // room for it, or the launch has none left over. Told so of a small block, it hoists loads
    // until it spills.
    constexpr int64_t much_shared_bytes = 16 << 10;
    constexpr int64_t many_threads = 512;
    const bool has_few_large_blocks =
        block.threads >= many_threads && launch.count.as_integer().value_or(INT64_MAX) <= gpu.units;
    if (has_few_large_blocks || shared_offsets(block).back() >= much_shared_bytes)
      declare("minctasm", 1);

    for (const TensorMap& map : block.tensor_maps)
      buffers_[map.name] = take_tensor_map(*argument++);
    emit_launch(launch, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
  }

 private:
  /// The assembler shares the registers out by these limits on threads and on resident blocks.
  void declare(const std::string& limit, int64_t count) {
#if LLVM_VERSION_MAJOR >= 21
    function_->addFnAttr("nvvm." + limit, std::to_string(count));
#else
    llvm::LLVMContext& context = ir_.getContext();
    module_.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(function_),
                      llvm::MDString::get(context, limit == "maxntid" ? "maxntidx" : limit),
                      llvm::ValueAsMetadata::get(ir_.getInt32(count))}));
#endif
  }

  /// It orders all memory within the block.
  void emit_barrier() override {
#if LLVM_VERSION_MAJOR >= 21
    ir_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {}, {ir_.getInt32(0)});
#else
    ir_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {});
#endif
  }

  /// The copy engine reads the parameter where it is. LLVM would copy it if it saw its address
  /// taken.
  Value* take_tensor_map(llvm::Argument& argument) {
    llvm::LLVMContext& context = ir_.getContext();
    argument.addAttr(
        llvm::Attribute::getWithByValType(context, llvm::ArrayType::get(ir_.getInt8Ty(), 128)));
    argument.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(64)));
    const std::string text = fmt::format("mov.b64 $0, {}_param_{}; cvta.param.u64 $0, $0;",
                                         function_->getName().str(), argument.getArgNo());
    llvm::FunctionType* type = llvm::FunctionType::get(ir_.getInt64Ty(), false);
    return ir_.CreateIntToPtr(ir_.CreateCall(llvm::InlineAsm::get(type, text, "=l", false)),
                              ir_.getPtrTy());
  }

  void emit_assembly(const Assembly& assembly) {
    std::vector<Expr> outputs = assembly.results;
    outputs.insert(outputs.end(), assembly.registers.begin(), assembly.registers.end());
    std::vector<std::string> constraints;
    std::vector<llvm::Type*> output_types;
    for (const Expr& output : outputs) {
      constraints.push_back({'=', constraint_of(output)});
      output_types.push_back(llvm_type(ir_.getContext(), output->dtype));
    }
    std::vector<Value*> inputs;
    for (const Expr& operand : assembly.operands) {
      constraints.push_back({constraint_of(operand)});
      inputs.push_back(emit(operand));
    }
    for (size_t i = assembly.results.size(); i < outputs.size(); ++i) {
      constraints.push_back(std::to_string(i));  // It is the same register as that output.
      inputs.push_back(emit(outputs[i]));
    }
    constraints.emplace_back("~{memory}");

    std::vector<llvm::Type*> input_types;
    for (const Value* input : inputs) input_types.push_back(input->getType());
    llvm::Type* result = outputs.empty() ? ir_.getVoidTy()
                         : outputs.size() == 1
                             ? output_types[0]
                             : llvm::StructType::get(ir_.getContext(), output_types);
    llvm::CallInst* call = ir_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(result, input_types, false), assembly.text,
                             fmt::to_string(fmt::join(constraints, ",")), /*hasSideEffects=*/true),
        inputs);
    call->setConvergent();
    call->setDoesNotThrow();
    for (unsigned i = 0; i < outputs.size(); ++i) {
      Value* value = outputs.size() == 1 ? call : ir_.CreateExtractValue(call, i);
      if (i < assembly.results.size()) {
        values_[outputs[i]->name] = value;
      } else {
        set_register(outputs[i], value);
      }
    }
  }

  void emit_effect(const Statement& statement) override {
    if (const auto* assembly = std::get_if<Assembly>(&statement.is))
      return emit_assembly(*assembly);
    LaunchEmitter::emit_effect(statement);
  }
};

LlvmTarget llvm_target_for(const Gpu& gpu) {
  if (gpu.has_wgmma)
    return {"nvptx64-nvidia-cuda", "sm_90a", fmt::format("+ptx{}", Gpu::wgmma_ptx)};
  // Each with the first PTX that has it. A driver compiles the code of one for all later ones.
  constexpr std::array<std::pair<int, int>, 13> architectures{{{90, 78},
                                                               {89, 78},
                                                               {87, 74},
                                                               {86, 71},
                                                               {80, 70},
                                                               {75, 63},
                                                               {72, 61},
                                                               {70, 60},
                                                               {62, 50},
                                                               {61, 50},
                                                               {60, 50},
                                                               {53, 42},
                                                               {50, 40}}};
  static_assert(architectures[0] == std::pair(Gpu::newest_capability_used, Gpu::newest_ptx_used));
  constexpr int oldest_ptx = 74;  // That of CUDA 11.4, the oldest that the runtime can use.
  const auto found = std::ranges::find_if(architectures, [&](const std::pair<int, int>& each) {
    return each.first <= gpu.capability && each.second <= gpu.ptx;
  });
  if (found == architectures.end() || gpu.ptx < oldest_ptx)
    throw InputError("CUDA needs sm_50 and PTX 7.4 or later, not sm_{} and PTX {:.1f}",
                     gpu.capability, gpu.ptx / 10.0);
  return {"nvptx64-nvidia-cuda", fmt::format("sm_{}", found->first),
          fmt::format("+ptx{}", std::min(gpu.ptx, Gpu::newest_ptx_used))};
}

}  // namespace

std::string emit_ptx(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol,
                     bool stops_early) {
  const auto generate = [&](llvm::Module& module, llvm::TargetMachine& machine) {
    for (size_t i = 0; i < kernel.phases.size(); ++i)
      EntryEmitter(module).emit_entry(kernel, kernel.phases[i], gpu, entry_name(symbol, i));

    // The driver's assembler schedules the instructions and allocates the registers.
    return run_llvm(module, machine, std::make_unique<llvm::legacy::PassManager>(),
                    stops_early ? NativeFormat::llvm : NativeFormat::assembly);
  };
  return with_llvm_module(llvm_target_for(gpu), symbol, generate);
}

}  // namespace hone::gpu
