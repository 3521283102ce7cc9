#include <fmt/format.h>

#include "runtime/base/error.h"
#include "runtime/vm/machine.h"

// What the machine does differently for a GPU's module, whose every tensor is on the device.
namespace hone::vm {

void Machine::enqueue(const Module::Loaded& module, const Function& function,
                      std::span<const gpu::Array> inputs, std::span<const gpu::Array> outputs) {
  if (module.device == nullptr) throw InputError("the module is not for a GPU");
  for (const auto arrays : {inputs, outputs}) {
    for (const gpu::Array& array : arrays) {
      if (array.device != module.device) throw InputError("a tensor is not on the module's GPU");
      if (array.memory.address.offset % 16 != 0)
        throw InputError("a tensor on a GPU must be aligned to 16 bytes");
    }
  }
  begin_call(module, function, inputs.size());
  outputs_ = nullptr;
  gpu_outputs_ = outputs;
  interpret(function, [&](size_t i, Value& value) { value.borrow(inputs[i]); });
}

std::chrono::nanoseconds Machine::wait() {
  std::chrono::nanoseconds time{};
  for (auto& [device, launcher] : gpu_launchers_) {
    launcher.flush();
    time += launcher.take_time();
    if (depth_ == 0) launcher.end_call();
  }
  return time;
}

void Machine::upload(const Tensor& tensor, Value& value) {
  value.borrow(tensor);
  value.block = gpu_->allocate(value.byte_count());
  gpu_->settle(value).upload(tensor);
}

Tensor Machine::download(Operand operand) {
  if (is_weight(operand)) return module_->executable.weights[weight_of(operand)];
  const Value& value = read(operand);
  Tensor tensor(value.dtype, value.shape);
  gpu_->settle(value).download(tensor);
  return tensor;
}

void Machine::place_on_gpu(const Destination& result, Value& value) {
  if (depth_ == 1 && outputs_ == nullptr && result.output != Destination::no_output) {
    const gpu::Array& output = gpu_outputs_[result.output];
    if (output.dtype == value.dtype && output.byte_count() == value.byte_count()) {
      value.on_gpu = output.memory.address;
      return;
    }
  }
  value.block = gpu_->allocate(value.byte_count());
}

void Machine::enqueue_kernel(const Instruction& instruction, const Variant& variant) {
  const KernelCode& kernel = module_->executable.kernels[variant.kernel];
  KernelEvent event{kernel.name, kernel.source, kernel_sizes_};
  std::vector<gpu::Address> buffers;
  const auto add_buffer = [&](Operand operand) {
    buffers.push_back(GpuLauncher::address_of(read(operand)) +
                      frame().offset_of(variant, buffers.size()));
    event.bytes += read(operand).byte_count();
    event.weight_bytes += is_weight(operand) ? read(operand).byte_count() : 0;
  };
  for (const Operand input : variant.inputs) add_buffer(input);
  for (const Destination& result : instruction.results) add_buffer(result.place);
  gpu_->enqueue(kernel, module_->gpu_functions[variant.kernel], kernel_sizes_, std::move(buffers),
                poisons_scratch);
  if (!profiler) return;
  event.time = gpu_->flush();
  profiler(event);
}

void Machine::deliver_from_gpu(size_t output, const Value& value, const std::string& name) {
  if (outputs_ != nullptr) {
    const gpu::Array result = gpu_->settle(value);
    Value on_host{value.dtype, value.shape};
    // Without storage that fits, delivering refuses before it reads anything.
    if (const Tensor* storage = outputs_->storage_for(output, value)) {
      result.download(*storage);
      on_host.borrowed = storage->bytes().data();
    }
    return outputs_->deliver(output, on_host, name);
  }
  const gpu::Array& given = gpu_outputs_[output];
  require_output_fits(value, name, given.dtype, given.shape);
  const bool is_in_place = !value.block && value.on_gpu == given.memory.address;
  if (is_in_place || value.byte_count() == 0) return;
  given.device->copy(given.memory.address, gpu_->settle(value).memory.address, value.byte_count());
}

}  // namespace hone::vm
