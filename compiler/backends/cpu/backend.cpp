#include "compiler/backends/cpu/backend.h"

#include <llvm/Pass.h>

#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/cpu/lower/packing.h"
#include "compiler/backends/cpu/space/families.h"
#include "compiler/backends/cpu/space/simple_loops.h"
#include "compiler/emit/llvm/align_stack.h"
#include "compiler/emit/llvm/emit_llvm.h"
#include "compiler/emit/llvm/link_image.h"
#include "compiler/emit/llvm/llvm_driver.h"
#include "compiler/emit/llvm/opaque_masks.h"
#include "compiler/emit/llvm/opaque_shuffles.h"
#include "compiler/emit/llvm/split_stores.h"
#include "compiler/emit/llvm/unmerged_stores.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/schedule/placements.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone::cpu {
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
  void add(llvm::Pass* pass) override {
    const llvm::StringRef name = pass->getPassName();
    if (name == "Machine Instruction Scheduler" || name.starts_with("Post RA")) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }
};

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

/// Object code, or a listing other than the loops.
std::string translate(const LoopKernel& loops, const Target& target, const std::string& symbol,
                      std::optional<Listing> listing) {
  std::optional<llvm::CodeGenFileType> type;
  if (listing != Listing::llvm)
    type = listing ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  const auto generate = [&](llvm::Module& module, llvm::TargetMachine& machine) {
    module.getContext().setDiscardValueNames(!listing);
    fill_module(loops, target, symbol, module);
    return run_llvm(module, machine, std::make_unique<Pipeline>(), type);
  };
  return with_llvm_module({target.triple, baseline_cpu(target), feature_list(target)}, symbol,
                          generate);
}

class CpuBackend final : public Backend {
 public:
  bool serves(const Target& target) const override { return !target.gpu; }

  Capabilities capabilities(const Target& target) const override {
    return {
        .writes_slots = true, .runs_loop_passes = true, .divides_only_results = target.threads > 1};
  }

  std::vector<std::vector<StageSchedule>> placements(const Kernel& rewritten,
                                                     const Bindings& sizes) const override {
    return placement_options(rewritten, sizes);
  }

  std::unique_ptr<Subspace> subspace(Structure structure, const Target& target,
                                     const SpaceOptions& options) const override {
    return make_subspace(std::move(structure), target, options);
  }

  double skipped_part_seconds(const Target& /*target*/) const override { return 0; }

  StageSchedule simple_loops(const Structure& structure, const Nest& nest, const Target& target,
                             SimpleLoops kind) const override {
    return kind == SimpleLoops::quick
               ? quick_loops(structure, nest, target)
               : untiled_loops(structure, nest, target, kind != SimpleLoops::scalar);
  }

  void check(const Kernel& kernel, const Schedule& schedule, const Target& target) const override {
    lower(kernel, schedule, target);
  }

  std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                    const Target& target) const override {
    const Structure structure =
        structure_of(apply_rewrites(kernel, schedule.rewrites), schedule.stages);
    return constant_part(pack_operands(structure, schedule.stages, target).structure);
  }

  CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                         const std::string& symbol, const LoopPass& pass,
                         const std::optional<Slot>& slot) const override {
    LoweredKernel lowered = lower(kernel, schedule, target, slot);
    if (pass) lowered.loops = unroll_loops(pass(kernel, std::move(lowered.loops)));
    return {translate(lowered.loops, target, symbol, std::nullopt), std::move(lowered.arguments),
            std::move(lowered.prepare)};
  }

  std::string link(const std::vector<std::string>& objects) const override {
    return objects.empty() ? "" : link_image(objects);
  }

  std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                   const std::string& symbol, Listing listing) const override {
    const LoopKernel loops = lower(kernel, schedule, target).loops;
    return listing == Listing::loops ? to_text(loops) : translate(loops, target, symbol, listing);
  }
};

}  // namespace

const Backend& backend() {
  static const CpuBackend instance;
  return instance;
}

}  // namespace hone::cpu
