#include "compiler/emit/amdgpu/emit_amdgpu.h"

#include <fmt/format.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Pass.h>

#include "compiler/emit/llvm/link_image.h"
#include "compiler/emit/llvm/llvm_driver.h"
#include "compiler/emit/llvm/llvm_launch.h"
#include "compiler/loops/gpu_launch.h"

namespace hone::gpu {
namespace {

/// The oldest that LLVM writes, which ROCm has read since 4.1.
constexpr uint32_t code_object_version = 400;

/// LLVM's code generator would sink a tile's arithmetic into the branches that guard its stores.
/// All the operands would then be live at once, and spill.
class Pipeline : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    if (pass->getPassName().ends_with_insensitive("code sinking")) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }
};

class EntryEmitter : public LaunchEmitter {
 public:
  using LaunchEmitter::LaunchEmitter;

  void emit_entry(const LoopKernel& kernel, const Phase& launch, const std::string& name) {
    begin_launch(kernel, launch, name, llvm::CallingConv::AMDGPU_KERNEL);
    // LLVM shares the registers out by this.
    function_->addFnAttr("amdgpu-flat-work-group-size",
                         fmt::format("{0},{0}", launch.block.value().threads));
    // Each of these would take registers, or hidden arguments that the driver must set up.
    for (const char* unused :
         {"implicitarg-ptr", "dispatch-ptr", "dispatch-id", "queue-ptr", "hostcall-ptr", "heap-ptr",
          "lds-kernel-id", "workgroup-id-y", "workgroup-id-z", "workitem-id-y", "workitem-id-z"})
      function_->addFnAttr(fmt::format("amdgpu-no-{}", unused));
    emit_launch(launch, llvm::Intrinsic::amdgcn_workgroup_id_x,
                llvm::Intrinsic::amdgcn_workitem_id_x);
  }

 private:
  /// The instruction itself orders no memory.
  void emit_barrier() override {
    const llvm::SyncScope::ID block = ir_.getContext().getOrInsertSyncScopeID("workgroup");
    ir_.CreateFence(llvm::AtomicOrdering::Release, block);
    ir_.CreateIntrinsic(ir_.getVoidTy(), llvm::Intrinsic::amdgcn_s_barrier, {});
    ir_.CreateFence(llvm::AtomicOrdering::Acquire, block);
  }
};

}  // namespace

std::string emit_amdgpu(const LoopKernel& kernel, const Gpu& gpu, const std::string& symbol,
                        NativeFormat format) {
  const auto generate = [&](llvm::Module& module, llvm::TargetMachine& machine) {
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", code_object_version);
    for (size_t i = 0; i < kernel.phases.size(); ++i)
      EntryEmitter(module).emit_entry(kernel, kernel.phases[i], entry_name(symbol, i));
    return run_llvm(module, machine, std::make_unique<Pipeline>(), format);
  };
  const std::string code =
      with_llvm_module({"amdgcn-amd-amdhsa", gpu.architecture, ""}, symbol, generate);
  return format == NativeFormat::object ? link_image({code}) : code;
}

}  // namespace hone::gpu
