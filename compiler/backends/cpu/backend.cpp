#include "compiler/backends/cpu/backend.h"

#include <algorithm>

#include "compiler/backends/cpu/instruction_probes.h"
#include "compiler/backends/cpu/instructions/table.h"
#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/cpu/lower/packing.h"
#include "compiler/backends/cpu/probes.h"
#include "compiler/backends/cpu/space/families.h"
#include "compiler/backends/cpu/space/simple_loops.h"
#include "compiler/emit/llvm/emit_native.h"
#include "compiler/emit/llvm/link_image.h"
#include "compiler/loops/procedure/as_procedure.h"
#include "compiler/schedule/placements.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "runtime/devices/traits.h"

namespace hone::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  bool serves(const Target& target) const override { return traits_of(target).uses_host_cores; }

  Capabilities capabilities(const Target& target) const override {
    return {.joins_in_place = !target.accelerator,
            .runs_loop_passes = true,
            .divides_only_results = target.threads > 1,
            .quantized_activations = quantized_activation_type(target),
            .byte_products = byte_products_at_once(target),
            .bf16_products = products_at_once(target, DType::bf16),
            .f16_products = products_at_once(target, DType::f16),
            .widens_f16 = !target.is_x86() || target.has("f16c"),
            .widens_bytes =
                products_at_once(target, DType::i16) >= std::max(byte_products_at_once(target), 2)};
  }

  RooflineProbes roofline_probes(const Target& target) const override { return probes_for(target); }

  std::vector<InstructionProbe> instruction_probes(const Target& target) const override {
    return instruction_probes_for(target);
  }

  Target with_failed(Target target, const std::set<std::string>& instructions) const override {
    return without_instructions(std::move(target), instructions);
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

  void observe_lowering(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const LoopObserver& observer) const override {
    lower(kernel, schedule, target, {.observer = observer});
  }

  std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                    const Target& target) const override {
    if (kernel.procedure) return portable_loops(kernel, schedule, target).prepare;
    const Structure structure =
        structure_of(apply_rewrites(kernel, schedule.rewrites), schedule.stages);
    return constant_part(pack_operands(structure, schedule.stages, target).structure);
  }

  CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                         const std::string& symbol, const LoopPass& pass,
                         const std::optional<Slot>& slot) const override {
    auto [loops, prepare] = lower(kernel, schedule, target, {slot, pass});
    return {emit_native(loops, target, symbol, NativeFormat::object),
            arguments_of(loops),
            std::move(prepare),
            std::nullopt,
            loops.scratch_bytes,
            loops.thread_bytes};
  }

  std::string link(const std::vector<std::string>& objects) const override {
    std::vector<std::string> native;  // A plug-in's kernel may have none.
    std::ranges::remove_copy(objects, std::back_inserter(native), "");
    return native.empty() ? "" : link_image(native);
  }

  std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                   const std::string& symbol, Listing listing) const override {
    if (listing == Listing::loops)
      return procedure::text_as_kernel(kernel, portable_loops(kernel, schedule, target));
    return emit_native(lower(kernel, schedule, target).loops, target, symbol,
                       listing == Listing::llvm ? NativeFormat::llvm : NativeFormat::assembly);
  }
};

}  // namespace

const Backend& backend() {
  static const CpuBackend instance;
  return instance;
}

}  // namespace hone::cpu
