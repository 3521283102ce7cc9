#include "tests/compiler/backends/gpu/on_gpu.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "compiler/kernel/interpret.h"
#include "compiler/module/kernel_function.h"
#include "runners/trial/fenced_array.h"
#include "runtime/devices/gpu/driver.h"
#include "runtime/devices/table.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/module_file.h"

namespace hone {
namespace {

std::string tested_name() {
  const char* given = std::getenv("HONE_TEST_DEVICE");
  return given == nullptr ? "opencl" : given;
}

Target choose(const std::string& device) {
  gpu::choose_device(device);
  return gpu::open_device(device).target();
}

}  // namespace

Target tested_gpu() {
  const std::string name = tested_name();
  return name.starts_with("sm_") ? cuda_gpu(std::stoi(name.substr(3))) : choose(name);
}

Target cuda_gpu(int capability) {
  if (tested_name().starts_with("cuda")) return choose(tested_name());
  // It has the real one's name, so the runtime then finds it loaded.
  gpu::load_driver(FAKE_CUDA, "build the target fake_cuda");
  for (int number = 0;; ++number) {
    const Target target = choose(fmt::format("cuda:{}", number));
    if (target.gpu->capability == capability) return target;
  }
}

GpuKernel::GpuKernel(const Kernel& source, const Schedule& schedule, const Target& target,
                     const Bindings& sizes)
    : kernel(source), executable{.target = target} {
  const CompiledKernel compiled = compile_kernel(kernel, schedule, target, symbol_of("main"));
  prepare = compiled.prepare;
  Dimensions dimensions;
  for (const auto& [name, size] : sizes) dimensions[name] = size->integer;
  add_kernel_function(executable, "main", kernel, compiled, dimensions);
}

std::vector<Tensor> GpuKernel::run(const std::vector<Tensor>& inputs) const {
  std::map<std::string, Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) tensors.emplace(kernel.inputs[i].name, inputs[i]);
  if (prepare) {
    std::vector<Tensor> constants;
    for (const Input& input : prepare->inputs) {  // Joining axes may have changed the shape.
      constants.push_back(tensors.at(input.name).reshaped(static_shape(input.type.shape).value()));
    }
    const std::vector<Tensor> packed = interpret(*prepare, constants);
    for (size_t i = 0; i < packed.size(); ++i) tensors.emplace(prepare->outputs[i], packed[i]);
  }
  if (executable.target.gpu->api == "cuda") cuda_gpu(executable.target.gpu->capability);
  const Module module = Module::from_bytes(vm::write_module(executable));
  std::vector<gpu::Array> arguments;
  for (const TensorSignature& input : module.function("main").inputs)
    arguments.push_back(fenced_copy(*module.device(), tensors.at(input.name)));
  std::vector<Tensor> outputs;
  std::vector<gpu::Array> results;
  for (const TensorSignature& output : module.function("main").outputs) {
    std::ranges::fill(outputs.emplace_back(output.dtype, output.shape).bytes(), std::byte{0xff});
    results.push_back(fenced_copy(*module.device(), outputs.back()));
  }
  Executor executor;
  executor.enqueue(module, "main", arguments, results);
  executor.wait();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!fences_stand(results[i])) throw Error("the kernel wrote outside its output {}", i);
    results[i].download(outputs[i]);
  }
  return outputs;
}

}  // namespace hone
