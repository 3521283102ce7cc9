#include "compiler/backends/gpu/backend.h"

#include "compiler/backends/gpu/lower/lower.h"
#include "compiler/backends/gpu/space/estimate.h"
#include "compiler/backends/gpu/space/families.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/size_scope.h"
#include "compiler/emit/opencl/emit_opencl.h"
#include "compiler/emit/ptx/emit_ptx.h"
#include "compiler/kernel/syntax/tokens.h"

namespace hone::gpu {
namespace {

/// Another API needs a line here, and a row in runtime/devices/device.cpp.
std::string emit(const Program& program, const Gpu& gpu, const std::string& symbol,
                 Listing listing) {
  if (gpu.api == "cuda") return emit_ptx(program, gpu, symbol, listing == Listing::llvm);
  if (gpu.api == "opencl") return emit_opencl(program, symbol);
  throw InputError("Hone compiles for cuda and opencl, not {}", gpu.api);
}

CompiledKernel artefact_of(Program program, const Gpu& gpu, const std::string& symbol) {
  vm::GpuCode code{.code = emit(program, gpu, symbol, Listing::assembly),
                   .checks_indices = program.checks_indices};
  SizeScope scope(code.sizes);
  for (const std::string& size : program.sizes) scope.declare(size);
  CompiledKernel compiled{.prepare = std::move(program.prepare)};
  for (const Storage& buffer : program.buffers) {
    if (compiled.buffers.size() < program.arguments) {
      compiled.buffers.push_back(buffer.name);
    } else if (buffer.name != failure_flag) {
      code.scratch_bytes.push_back(scope.translate(buffer.elements * byte_size(buffer.dtype)));
    }
  }
  for (const GridCode& launch : program.launches) {
    code.launches.push_back({entry_name(symbol, code.launches.size()),
                             scope.translate(launch.blocks), static_cast<int32_t>(launch.threads)});
    for (const GridCode::Parameter& parameter : launch.parameters)
      code.launches.back().buffers.push_back(static_cast<int32_t>(parameter.buffer));
  }
  compiled.gpu = std::move(code);
  return compiled;
}

class GpuBackend final : public Backend {
 public:
  bool serves(const Target& target) const override { return target.gpu.has_value(); }

  Capabilities capabilities(const Target& target) const override {
    return {.offset_alignment = widest_vector_bytes,
            .has_f64 = target.gpu.value().has_f64,
            .limits_vary = true};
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
  double skipped_part_seconds(const Target& /*target*/) const override {
    return empty_launch_seconds();
  }

  StageSchedule simple_loops(const Structure& /*structure*/, const Nest& nest, const Target& target,
                             SimpleLoops /*kind*/) const override {
    return gpu::simple_loops(nest, target.gpu.value());
  }

  void check(const Kernel& kernel, const Schedule& schedule, const Target& target) const override {
    lower(kernel, schedule, target);
  }

  std::optional<Kernel> preparation(const Kernel& kernel, const Schedule& schedule,
                                    const Target& target) const override {
    return lower(kernel, schedule, target).prepare;
  }

  CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                         const std::string& symbol, const LoopPass& /*pass*/,
                         const std::optional<Slot>& /*slot*/) const override {
    return artefact_of(lower(kernel, schedule, target), target.gpu.value(), symbol);
  }

  /// Each kernel holds its own code, so there is no image.
  std::string link(const std::vector<std::string>& /*objects*/) const override { return {}; }

  std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                   const std::string& symbol, Listing listing) const override {
    const Program program = lower(kernel, schedule, target);
    if (listing == Listing::loops) return to_text(program);
    return emit(program, target.gpu.value(), is_identifier(symbol) ? symbol : "kernel", listing);
  }
};

}  // namespace

const Backend& backend() {
  static const GpuBackend instance;
  return instance;
}

}  // namespace hone::gpu
