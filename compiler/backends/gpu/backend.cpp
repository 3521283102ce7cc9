#include "compiler/backends/gpu/backend.h"

#include <algorithm>

#include "compiler/backends/gpu/instructions/probes.h"
#include "compiler/backends/gpu/instructions/table.h"
#include "compiler/backends/gpu/lower/lower.h"
#include "compiler/backends/gpu/probes.h"
#include "compiler/backends/gpu/space/families.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/prices.h"
#include "compiler/backends/size_scope.h"
#include "compiler/emit/amdgpu/emit_amdgpu.h"
#include "compiler/emit/opencl/emit_opencl.h"
#include "compiler/emit/ptx/emit_ptx.h"
#include "compiler/emit/spirv/emit_spirv.h"
#include "compiler/kernel/spelling.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/procedure/as_procedure.h"

namespace hone::gpu {
namespace {

/// What a driver loads or, given a `listing`, text for people. Another API needs a line here, and a
/// row in runtime/devices/table.cpp.
std::string emit(const LoopKernel& loops, const Gpu& gpu, const std::string& symbol,
                 std::optional<Listing> listing) {
  const bool is_ir = listing == Listing::llvm;
  if (gpu.api == "cuda") return emit_ptx(loops, gpu, symbol, is_ir);
  if (gpu.api == "opencl") return emit_opencl(loops, symbol);
  if (gpu.api == "vulkan") return listing ? list_glsl(loops, gpu) : emit_spirv(loops, gpu);
  if (gpu.api == "hip")
    return emit_amdgpu(loops, gpu, symbol,
                       is_ir     ? NativeFormat::llvm
                       : listing ? NativeFormat::assembly
                                 : NativeFormat::object);
  if (gpu.api != "metal")
    throw InputError("Hone compiles for cuda, opencl, vulkan and hip, not {}", gpu.api);
  if (!listing)
    throw InputError("Hone cannot run Metal; `hone show --stage asm` prints its source");
  return list_metal(loops, gpu, symbol);
}

/// The device, less `wgmma` if the schedule has no use for it. Its code then runs on later GPUs
/// too.
Gpu needed_part(const Target& target, const Schedule& schedule) {
  Gpu gpu = target.gpu.value();
  gpu.has_wgmma = std::ranges::any_of(schedule.stages, [](const StageSchedule& stage) {
    const MatrixInstruction* row = find_instruction(stage.instruction);
    return row != nullptr && row->is_wgmma();
  });
  return gpu;
}

vm::GpuTensorMap tensor_map_of(const TensorMap& map, const LoopKernel& loops, SizeScope& scope) {
  const auto buffer = std::ranges::find(loops.buffers, map.buffer, &Buffer::name);
  vm::GpuTensorMap made{static_cast<int32_t>(buffer - loops.buffers.begin()),
                        static_cast<int32_t>(map.element_bytes)};
  for (const Expr& extent : map.extents) made.extents.push_back(scope.translate(extent));
  for (const Expr& stride : map.strides) made.strides.push_back(scope.translate(stride));
  for (const int64_t extent : map.box) made.box.push_back(static_cast<int32_t>(extent));
  return made;
}

vm::GpuLaunch launch_of(const Phase& phase, std::string function, const LoopKernel& loops,
                        SizeScope& scope) {
  const ThreadBlock& block = phase.block.value();
  vm::GpuLaunch launch{.function = std::move(function),
                       .blocks = scope.translate(phase.count),
                       .threads = static_cast<int32_t>(block.threads),
                       .shared_bytes = static_cast<int32_t>(dynamic_shared_bytes(block))};
  for (const Parameter& parameter : parameters_of(loops, phase))
    launch.buffers.push_back(static_cast<int32_t>(parameter.buffer));
  for (const TensorMap& map : block.tensor_maps)
    launch.tensor_maps.push_back(tensor_map_of(map, loops, scope));
  return launch;
}

CompiledKernel artefact_of(LoweredKernel lowered, const Gpu& gpu, const std::string& symbol) {
  const LoopKernel& loops = lowered.loops;
  vm::GpuCode code{.code = emit(loops, gpu, symbol, std::nullopt), .needs_wgmma = gpu.has_wgmma};
  SizeScope scope(code.sizes);
  for (const std::string& size : loops.sizes) scope.declare(size);
  CompiledKernel compiled{.buffers = arguments_of(loops), .prepare = std::move(lowered.prepare)};
  for (const Buffer& buffer : loops.buffers) {
    if (buffer.is_argument()) continue;
    if (buffer.name == failure_flag) {
      code.checks_indices = true;
    } else {
      code.scratch_bytes.push_back(scope.translate(buffer.elements * byte_size(buffer.dtype)));
    }
  }
  for (const Phase& phase : loops.phases)
    code.launches.push_back(
        launch_of(phase, entry_name(symbol, code.launches.size()), loops, scope));
  compiled.gpu = std::move(code);
  return compiled;
}

class GpuBackend final : public Backend {
 public:
  bool serves(const Target& target) const override { return target.gpu.has_value(); }

  Capabilities capabilities(const Target& target) const override {
    const Gpu& gpu = target.gpu.value();
    const bool has_tensor_cores = std::ranges::any_of(
        matrix_instructions(), [&](const MatrixInstruction& row) { return row.runs_on(gpu); });
    const auto products_of = [&](DType type) {
      constexpr int by_tensor_cores = 4;  // A round figure; GPUs differ.
      const auto takes_it = [&](const MatrixInstruction& row) {
        return row.operand_types[0] == type && row.runs_on(gpu);
      };
      return std::ranges::any_of(matrix_instructions(), takes_it) ? by_tensor_cores : 1;
    };
    return {.offset_alignment = widest_vector_bytes,
            .has_f64 = gpu.has_f64,
            .limits_vary = true,
            .quantized_activations = DType::i8,
            .bf16_products = products_of(DType::bf16),
            .f16_products = products_of(DType::f16),
            .stores_halves = true,
            .launches_stages = true,
            .factor_run_bytes = has_tensor_cores ? widest_vector_bytes : 0};
  }

  RooflineProbes roofline_probes(const Target& target) const override { return probes_for(target); }

  Target with_failed(Target target, const std::set<std::string>& instructions) const override {
    target.gpu.value().failed_instructions.assign(instructions.begin(), instructions.end());
    return target;
  }

  std::vector<InstructionProbe> instruction_probes(const Target& target) const override {
    return probes_of_instructions(target.gpu.value());
  }

  std::vector<std::vector<StageSchedule>> placements(const Kernel& rewritten,
                                                     const Bindings& sizes) const override {
    return placements_of(rewritten, sizes);
  }

  std::unique_ptr<Subspace> subspace(Structure structure, const Target& target,
                                     const SpaceOptions& options) const override {
    return make_subspace(std::move(structure), target, options);
  }

  /// The part is launched all the same, and its threads find that they have no work.
  double skipped_part_seconds(const Target& target) const override {
    const GpuPrices prices = prices_of(target.gpu.value());
    return prices.launch / prices.cycles_per_second;
  }

  StageSchedule simple_loops(const Structure& /*structure*/, const Nest& nest, const Target& target,
                             SimpleLoops /*kind*/) const override {
    return gpu::simple_loops(nest, target.gpu.value());
  }

  void check(const Kernel& kernel, const Schedule& schedule, const Target& target) const override {
    lower(kernel, schedule, target);
  }

  void observe_lowering(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const LoopObserver& observer) const override {
    lower(kernel, schedule, target, observer);
  }

  std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                    const Target& target) const override {
    return lower(kernel, schedule, target).prepare;
  }

  CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                         const std::string& symbol, const LoopPass& /*pass*/,
                         const std::optional<Slot>& slot) const override {
    return artefact_of(lower(kernel, schedule, target, {}, slot), needed_part(target, schedule),
                       symbol);
  }

  /// Each kernel holds its own code, so there is no image.
  std::string link(const std::vector<std::string>& /*objects*/) const override { return {}; }

  std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                   const std::string& symbol, Listing listing) const override {
    if (listing == Listing::loops)
      return procedure::text_as_kernel(kernel, portable_loops(kernel, schedule, target));
    return emit(lower(kernel, schedule, target).loops, needed_part(target, schedule),
                is_identifier(symbol) ? symbol : "kernel", listing);
  }
};

}  // namespace

const Backend& backend() {
  static const GpuBackend instance;
  return instance;
}

}  // namespace hone::gpu
