#include "compiler/module/kernel_function.h"

#include <utility>

#include "compiler/backends/plain.h"
#include "compiler/backends/size_scope.h"
#include "compiler/kernel/simplify.h"
#include "compiler/module/fallback.h"

namespace hone {

std::span<const std::string> buffers_read(const Kernel& kernel, const CompiledKernel& compiled) {
  return {compiled.buffers.data(), compiled.buffers.size() - kernel.outputs.size()};
}

CompiledKernel compile_preparation(const Kernel& prepare, const Target& target,
                                   const std::string& symbol) {
  CompiledKernel compiled;
  with_fallback(prepare, target, quick_schedule(prepare, target), {},
                [&](const Schedule& schedule) {
                  compiled = compile_kernel(prepare, schedule, target, symbol);
                });
  HONE_CHECK(!compiled.prepare);
  return compiled;
}

void add_kernel_function(vm::Executable& executable, const std::string& name, const Kernel& kernel,
                         const CompiledKernel& compiled, const Dimensions& sizes) {
  vm::Function function{.name = name};
  SizeScope scope(function.sizes);
  vm::Instruction call{.opcode = vm::Opcode::kernel};
  Bindings bindings;
  for (const std::string& size : sizes_of(kernel)) {
    if (!sizes.contains(size)) throw InputError("the kernel needs a value for its size {}", size);
    call.sizes.push_back(scope.translate(bindings[size] = sizes.at(size)));
  }
  const auto destination = [&](const std::string& tensor) {
    const bool is_prepared = compiled.prepare && compiled.prepare->is_output(tensor);
    TensorType type = (is_prepared ? *compiled.prepare : kernel).type_of(tensor);
    for (Expr& extent : type.shape) extent = simplify(substitute(extent, bindings));
    return vm::Destination{function.register_count++, tensor, scope.translate(type)};
  };

  vm::Variant variant{.kernel = static_cast<int32_t>(executable.kernels.size())};
  for (const std::string& input : buffers_read(kernel, compiled)) {
    variant.inputs.push_back(function.parameters.emplace_back(destination(input)).operand);
  }
  vm::Instruction finish{.opcode = vm::Opcode::finish};
  for (const std::string& output : kernel.outputs) {
    vm::Destination& result = function.results.emplace_back(destination(output));
    result.output = static_cast<int32_t>(finish.args.size());
    finish.args.push_back(result.operand);
  }
  call.results = function.results;
  call.variants = {std::move(variant)};
  function.code = {std::move(call), std::move(finish)};
  executable.kernels.push_back({.name = kernel.name,
                                .symbol = symbol_of(name),
                                .gpu = compiled.gpu,
                                .offloaded = compiled.offloaded});
  executable.functions.push_back(std::move(function));
}

}  // namespace hone
