#include "compiler/backends/gpu/compile_gpu.h"

#include "compiler/backends/gpu/lower/lower.h"
#include "compiler/emit/opencl/emit_opencl.h"
#include "compiler/emit/ptx/emit_ptx.h"
#include "compiler/kernel/syntax/tokens.h"
#include "compiler/module/size_scope.h"

namespace hone::gpu {
namespace {

/// Another kind of GPU needs a line here, and a row in runtime/devices/device.cpp.
std::string emit(const Program& program, const Gpu& gpu, const std::string& symbol,
                 Listing listing) {
  if (gpu.api == "cuda") return emit_ptx(program, gpu, symbol, listing == Listing::llvm);
  if (gpu.api == "opencl") return emit_opencl(program, symbol);
  throw InputError("Hone compiles for cuda and opencl, not {}", gpu.api);
}

}  // namespace

CompiledKernel compile(const Kernel& kernel, const Schedule& schedule, const Target& target,
                       const std::string& symbol) {
  Program program = lower(kernel, schedule, target);
  vm::GpuCode code{.code = emit(program, target.gpu.value(), symbol, Listing::assembly),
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

std::string list(const Kernel& kernel, const Schedule& schedule, const Target& target,
                 const std::string& symbol, Listing listing) {
  const Program program = lower(kernel, schedule, target);
  // A listing's symbol is the kernel's name, which may be any text.
  return listing == Listing::loops ? to_text(program)
                                   : emit(program, target.gpu.value(),
                                          is_identifier(symbol) ? symbol : "kernel", listing);
}

}  // namespace hone::gpu
