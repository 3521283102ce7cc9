#include "runtime/vm/module.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/huge_pages.h"
#include "runtime/devices/table.h"
#include "runtime/devices/traits.h"
#include "runtime/target/cpu.h"
#include "runtime/target/json.h"
#include "runtime/vm/loaded_module.h"
#include "runtime/vm/module_file.h"

namespace hone {
namespace {

void require_runnable(const Target& target) {
  if (target.triple != host_triple()) {
    throw InputError(
        "the module was compiled for {}, and this machine is {}; compile it again here",
        target.triple, host_triple());
  }
  const std::vector<std::string>& present = host_features();
  std::vector<std::string> missing = target.features;
  std::erase_if(missing, [&](const std::string& feature) {
    return std::binary_search(present.begin(), present.end(), feature);
  });
  if (!missing.empty()) {
    throw InputError("the module needs {}, which this CPU lacks; compile it again here",
                     fmt::join(missing, ", "));
  }
}

bool has_only_tensors(const vm::Function& function) {
  const auto is_closure = [](const vm::Destination& each) { return each.is_closure; };
  return std::none_of(function.parameters.begin(), function.parameters.end(), is_closure) &&
         std::none_of(function.results.begin(), function.results.end(), is_closure);
}

TensorSignature signature_of(const vm::Destination& tensor, const vm::SizeTable& sizes) {
  TensorSignature signature{tensor.name, tensor.type.dtype, {}, {}, sizes.to_text(tensor.type)};
  for (const vm::SizeId extent : tensor.type.shape) {
    const vm::SizeNode& node = sizes.nodes[extent];
    signature.shape.push_back(node.op == vm::SizeOp::constant ? node.a : TensorSignature::symbolic);
    signature.dimensions.push_back(node.op == vm::SizeOp::variable ? sizes.variables[node.a] : "");
  }
  return signature;
}

FunctionSignature signature_of(const vm::Function& function, const std::vector<Tensor>& weights) {
  FunctionSignature signature{.name = function.name};
  for (const vm::Destination& parameter : function.parameters) {
    signature.inputs.push_back(signature_of(parameter, function.sizes));
    if (parameter.default_weight != vm::Destination::no_default)
      signature.inputs.back().default_value = weights[parameter.default_weight];
    for (const std::string& name : signature.inputs.back().dimensions) {
      if (!name.empty() && std::ranges::count(signature.dimensions, name) == 0)
        signature.dimensions.push_back(name);
    }
  }
  for (const vm::Destination& result : function.results) {
    signature.outputs.push_back(signature_of(result, function.sizes));
  }
  return signature;
}

auto find_signature(const std::vector<FunctionSignature>& signatures, std::string_view name) {
  return std::find_if(signatures.begin(), signatures.end(),
                      [&](const FunctionSignature& each) { return each.name == name; });
}

void require_runnable(const vm::KernelCode& kernel, const Gpu& gpu) {
  const vm::GpuCode& code = kernel.gpu.value();
  if (code.needs_wgmma && !gpu.has_wgmma) {
    throw InputError(
        "the kernel {} uses wgmma, which needs an sm_90 GPU and CUDA 12; compile the module again "
        "here",
        kernel.name);
  }
  for (const vm::GpuLaunch& launch : code.launches) {
    if (launch.shared_bytes <= gpu.shared_bytes) continue;
    throw InputError(
        "the kernel {} needs {} bytes of shared memory, and this GPU has {}; compile the module "
        "again here",
        kernel.name, launch.shared_bytes, gpu.shared_bytes);
  }
}

/// Each token of a decoder streams all its weights from memory, and waits on the TLB if they are on
/// small pages. Other modules gain too little to give up sharing the file's pages.
vm::Executable on_best_pages(vm::Executable executable, const Bytes& bytes) {
  const auto has_caches = [](const vm::Function& function) { return !function.caches.empty(); };
  if (!executable.target.gpu && std::ranges::any_of(executable.functions, has_caches))
    move_to_huge_pages(bytes);
  return executable;
}

}  // namespace

Module::Loaded::Loaded(vm::Executable contents, const std::string& device_name, bool with_code)
    : executable(std::move(contents)) {
  for (const vm::Function& each : executable.functions) {
    if (has_only_tensors(each)) signatures.push_back(signature_of(each, executable.weights));
  }
  if (!with_code) return;
  const std::string kind = device_for(executable.target);
  if (!device_name.empty() && device_name.substr(0, device_name.find(':')) != kind)
    throw InputError("the module was compiled for {}, so it cannot go on {}", kind, device_name);
  if (executable.target.gpu) {
    load_on_gpu(device_name.empty() ? kind : device_name);
    return;
  }
  require_runnable(executable.target);
  if (!executable.image.empty()) image = CodeImage(executable.image);
  if (const std::optional<Accelerator>& wanted = executable.target.accelerator) {
    const Accelerator present = plugin.emplace(Plugin::named(wanted->plugin)).device();
    if (present != *wanted)
      throw InputError(
          "the module was compiled for {}, and the plug-in {} has {}; compile it again here",
          wanted->model, wanted->plugin, present.model);
  }
  for (const vm::KernelCode& kernel : executable.kernels) {
    const bool has_symbol = !kernel.offloaded || !kernel.offloaded->host_buffers.empty();
    entries.push_back(has_symbol ? image.find_kernel(kernel.symbol) : KernelEntry());
  }
  for (const Tensor& weight : executable.weights) weights.emplace_back().borrow(weight);
}

void Module::Loaded::load_on_gpu(const std::string& device_name) {
  const Target& target = executable.target;
  device = &gpu::open_device(device_name);
  if (!can_run(device->target(), target)) {
    std::string unlike;
    for (const auto& [field, wanted, found] : differences(target, device->target())) {
      if (field != "name" && field != "units" && field != "l2_bytes")
        unlike += fmt::format("\n  {}: {}, and here {}", field, wanted, found);
    }
    throw InputError(
        "the module needs more than this GPU has; compile it again here. Their limits differ in{}",
        unlike);
  }
  for (const vm::KernelCode& kernel : executable.kernels) {
    require_runnable(kernel, device->target().gpu.value());
    std::vector<std::string> names;
    for (const vm::GpuLaunch& launch : kernel.gpu.value().launches)
      names.push_back(launch.function);
    gpu_functions.emplace_back();
    if (!names.empty())
      gpu_functions.back() = device->load(kernel.gpu->code, names, kernel.gpu->flags);
  }
  gpu_weights = gpu::copies_of(*device, executable.weights);
  for (const gpu::Array& weight : gpu_weights) weights.emplace_back().borrow(weight);
}

const vm::Function& Module::Loaded::find_function(std::string_view name) const {
  for (const vm::Function& function : executable.functions) {
    if (function.name == name && has_only_tensors(function)) return function;
  }
  throw InputError("the module has no function \"{}\" of tensors", name);
}

Module Module::load(const std::filesystem::path& path, const std::string& device) {
  const Bytes bytes = map_file(path);
  return Module(
      std::make_shared<Loaded>(on_best_pages(vm::read_module(bytes, path), bytes), device));
}

Module Module::from_bytes(const Bytes& bytes, const std::string& device) {
  return Module(std::make_shared<Loaded>(on_best_pages(vm::read_module(bytes), bytes), device));
}

Module Module::inspect(const Bytes& bytes) {
  return Module(std::make_shared<Loaded>(vm::read_module(bytes), "", false));
}

const Target& Module::target() const { return loaded_->executable.target; }

gpu::Device* Module::device() const { return loaded_->device; }

const std::vector<FunctionSignature>& Module::functions() const { return loaded_->signatures; }

bool Module::has_function(std::string_view name) const {
  return find_signature(functions(), name) != functions().end();
}

const FunctionSignature& Module::function(std::string_view name) const {
  return *find_signature(functions(), loaded_->find_function(name).name);
}

std::vector<std::vector<int64_t>> Module::input_shapes(std::string_view name,
                                                       const Dimensions& dimensions) const {
  for (const std::string& dimension : function(name).dimensions) {
    if (!dimensions.contains(dimension)) {
      throw InputError("the dimension {0} is symbolic; give its size with --dim {0}=N", dimension);
    }
  }
  const vm::Function& code = loaded_->find_function(name);
  std::vector<int64_t> values;  // Several variables may have one dimension's name.
  for (const std::string& variable : code.sizes.variables)
    values.push_back(dimensions.contains(variable) ? dimensions.at(variable) : vm::unbound);
  std::vector<std::vector<int64_t>> shapes;
  for (const vm::Destination& parameter : code.parameters) {
    std::vector<int64_t>& shape = shapes.emplace_back();
    for (const vm::SizeId id : parameter.type.shape)
      shape.push_back(code.sizes.evaluate(id, values));
  }
  return shapes;
}

std::optional<std::vector<std::vector<int64_t>>> Module::output_shapes(
    std::string_view name, std::span<const Tensor> inputs) const {
  const vm::Function& code = loaded_->find_function(name);
  std::vector<int64_t> values(code.sizes.variables.size(), vm::unbound);
  if (inputs.size() != code.parameters.size()) return std::nullopt;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<vm::SizeId>& shape = code.parameters[i].type.shape;
    if (inputs[i].shape().size() != shape.size()) return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const vm::SizeNode& node = code.sizes.nodes[shape[axis]];
      if (node.op == vm::SizeOp::variable) values[node.a] = inputs[i].shape()[axis];
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto fits = [&](vm::SizeId id, int64_t extent) {
      return !code.sizes.is_known(id, values) || code.sizes.evaluate(id, values) == extent;
    };
    if (!std::ranges::equal(code.parameters[i].type.shape, inputs[i].shape(), fits))
      return std::nullopt;
  }
  std::vector<std::vector<int64_t>> shapes;
  for (const vm::Destination& result : code.results) {
    std::vector<int64_t>& shape = shapes.emplace_back();
    for (const vm::SizeId id : result.type.shape) {
      if (!code.sizes.is_known(id, values) ||
          shape.emplace_back(code.sizes.evaluate(id, values)) < 0)
        return std::nullopt;
    }
  }
  return shapes;
}

}  // namespace hone
