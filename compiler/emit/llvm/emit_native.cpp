#include "compiler/emit/llvm/emit_native.h"

#include <llvm/Pass.h>

#include "compiler/emit/llvm/align_stack.h"
#include "compiler/emit/llvm/emit_llvm.h"
#include "compiler/emit/llvm/llvm_driver.h"
#include "compiler/emit/llvm/opaque_masks.h"
#include "compiler/emit/llvm/opaque_shuffles.h"
#include "compiler/emit/llvm/split_stores.h"
#include "compiler/emit/llvm/unmerged_stores.h"

namespace hone {
namespace {

/// The baseline CPU, so that the target's features alone decide which instructions are used.
const char* baseline_cpu(const Target& target) { return target.is_x86() ? "x86-64" : "generic"; }

std::string feature_list(const Target& target) {
  std::string list;
  for (const std::string& feature : target.features) list += (list.empty() ? "+" : ",+") + feature;
  if (target.has("avx512f")) list += ",+evex512";
  return list;
}

/// LLVM's code generator without its instruction schedulers. Lowering already orders instructions
/// to fit the registers, and these take a fifth of the time. LLVM's own switches would not do,
/// since they are global and each run of lld resets them.
class Pipeline : public llvm::legacy::PassManager {
 public:
  explicit Pipeline(bool may_reassociate) : may_reassociate_(may_reassociate) {}

  void add(llvm::Pass* pass) override {
    const llvm::StringRef name = pass->getPassName();
    if (name == "Machine Instruction Scheduler" || name.starts_with("Post RA") ||
        (name == "Machine InstCombiner" && !may_reassociate_)) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

 private:
  bool may_reassociate_;
};

/// LLVM would turn the chain of additions to each accumulator into a tree, which spills a full
/// register tile.
bool adds_integer_products(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return function.isIntrinsic() && function.getName().contains(".pmadd");
  });
}

void fill_module(const LoopKernel& loops, const Target& target, const std::string& symbol,
                 llvm::Module& module) {
  emit_llvm(loops, symbol, module);
  if (target.has("avx512f")) {
    make_shuffles_opaque(module);
  } else {
    split_partial_stores(module);
    if (target.has("avx")) make_masks_opaque(module);
  }
  if (target.is_x86()) keep_stores_unmerged(module, target.vector_bytes());
  align_stack(module, target.vector_bytes());
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    if (!target.cpu.empty()) function.addFnAttr("tune-cpu", target.cpu);
    // Without it, CPUs that prefer 256-bit vectors would get each of ours in two halves.
    function.addFnAttr("min-legal-vector-width", std::to_string(8 * target.vector_bytes()));
  }
}

}  // namespace

std::string emit_native(const LoopKernel& loops, const Target& target, const std::string& symbol,
                        NativeFormat format) {
  const auto generate = [&](llvm::Module& module, llvm::TargetMachine& machine) {
    module.getContext().setDiscardValueNames(format == NativeFormat::object);
    fill_module(loops, target, symbol, module);
    return run_llvm(module, machine, std::make_unique<Pipeline>(!adds_integer_products(module)),
                    format);
  };
  return with_llvm_module({target.triple, baseline_cpu(target), feature_list(target)}, symbol,
                          generate);
}

}  // namespace hone
