#include "runtime/vm/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <limits>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/devices/cpu/routines.h"

namespace hone::vm {
namespace {

using Clock = std::chrono::steady_clock;

/// Deeper recursion makes its frames anew in each call, so that one call cannot leave them all.
constexpr size_t most_kept_frames = 4096;

}  // namespace

template <typename T>
T Machine::scalar(Operand operand) {
  const Value& value = read(operand);
  if (value.byte_count() != sizeof(T)) {
    throw InputError("expected one element, not {}[{}]", to_string(value.dtype),
                     fmt::join(value.shape, ", "));
  }
  if (gpu_ != nullptr) return download(operand).elements<T>()[0];
  T result;
  std::memcpy(&result, value.data(), sizeof(T));
  return result;
}

void Machine::begin_call(const Module::Loaded& module, const Function& function, size_t inputs) {
  if (depth_ != 0) throw InputError("an executor runs one call at a time");
  if (inputs != function.parameters.size()) {
    throw InputError("{} takes {} inputs, not {}", function.name, function.parameters.size(),
                     inputs);
  }
  module_ = &module;
  gpu_ = module.device == nullptr
             ? nullptr
             : &gpu_launchers_.try_emplace(module.device, *module.device).first->second;
}

void Machine::run(const Module::Loaded& module, const Function& function,
                  std::span<const Tensor> inputs, Outputs& outputs) {
  begin_call(module, function, inputs.size());
  outputs_ = &outputs;
  interpret(function, [&](size_t i, Value& value) {
    gpu_ == nullptr ? value.borrow(inputs[i]) : upload(inputs[i], value);
  });
  if (gpu_ != nullptr) wait();
  arena_.end_call();
  launcher_.end_call();
  frames_.resize(std::min(frames_.size(), most_kept_frames));
}

int64_t Machine::peak_bytes() const {
  int64_t bytes = arena_.peak_bytes() + launcher_.peak_scratch_bytes();
  for (const auto& [device, launcher] : gpu_launchers_) bytes += launcher.peak_bytes();
  return bytes;
}

Frame& Machine::push_frame(const Function& function) {
  if (depth_ == limits::call_depth) {
    throw InputError("calls of {} are nested more than {} deep", function.name, limits::call_depth);
  }
  if (depth_ == frames_.size()) frames_.emplace_back();
  frames_[depth_].enter(function);
  return frames_[depth_++];
}

void Machine::execute(const Instruction& instruction) {
  const std::span<const Operand> args = instruction.args;
  switch (instruction.opcode) {
    case Opcode::kernel:
      return run_kernel(instruction);
    case Opcode::reshape:
      return reshape(instruction);
    case Opcode::move:
      return assign_results(instruction, frame(), frame(), args);
    case Opcode::release:
      for (const Operand place : args) frame()[place].clear();
      return;
    case Opcode::bind_size:
      return frame().bind(instruction.index, scalar<int64_t>(args[0]));
    case Opcode::require:
      if (frame().evaluate(instruction.sizes[0]) == 0) throw InputError("{}", instruction.text);
      return;
    case Opcode::jump:
      return frame().jump(instruction.index);
    case Opcode::jump_unless:
      if (scalar<uint8_t>(args[0]) == 0) frame().jump(instruction.index);
      return;
    case Opcode::call:
      return call(instruction.index, {}, args);
    case Opcode::closure:
      return make_closure(instruction);
    case Opcode::call_closure: {
      const Closure& closure = *read(args[0]).closure;
      return call(closure.function, closure.captured, args.subspan(1));
    }
    case Opcode::call_host:
      return call_host(instruction);
    case Opcode::sort:
    case Opcode::suppress:
      return run_routine(instruction);
    case Opcode::finish:
      return finish(instruction);
  }
  HONE_UNREACHABLE();
}

void Machine::make_results(const Instruction& instruction) {
  for (const Destination& result : instruction.results) {
    Value& value = frame()[result.place];
    value.dtype = result.type.dtype;
    frame().evaluate(result.type.shape, value.shape);
    if (gpu_ != nullptr) {
      place_on_gpu(result, value);
      continue;
    }
    const bool is_output = depth_ == 1 && result.output != Destination::no_output;
    if (const Tensor* storage = is_output ? outputs_->storage_for(result.output, value) : nullptr) {
      value.borrowed = storage->bytes().data();
    } else {
      value.block = arena_.allocate(value.byte_count());
    }
  }
}

const Variant& Machine::nearest_variant(const Instruction& instruction) {
  if (instruction.variants.size() == 1) return instruction.variants[0];
  frame().evaluate(instruction.extents, kernel_extents_);
  return *std::ranges::min_element(instruction.variants, {}, [&](const Variant& variant) {
    if (!variant.is_exact) return ratio_between(variant.extents, kernel_extents_);
    return variant.extents == kernel_extents_ ? 0 : std::numeric_limits<double>::infinity();
  });
}

void Machine::run_kernel(const Instruction& instruction) {
  frame().evaluate(instruction.sizes, kernel_sizes_);
  const Variant& variant = nearest_variant(instruction);
  if (!instruction.flag) make_results(instruction);
  if (gpu_ != nullptr) return enqueue_kernel(instruction, variant);
  const KernelEntry& entry = module_->entries[variant.kernel];
  const KernelCode& kernel = module_->executable.kernels[variant.kernel];
  const Arena::Block scratch =
      launcher_.reserve_scratch(entry, kernel_sizes_, arena_, poisons_scratch);

  KernelEvent event{kernel.name, kernel.source, kernel_sizes_};
  const auto add_buffer = [&](Operand operand) {
    kernel_buffers_.push_back(read(operand).data() +
                              frame().offset_of(variant, kernel_buffers_.size()));
    const int64_t bytes = profiler ? read(operand).byte_count() : 0;
    event.bytes += bytes;
    event.weight_bytes += is_weight(operand) ? bytes : 0;
  };
  kernel_buffers_.clear();
  for (const Operand input : variant.inputs) add_buffer(input);
  for (const Destination& result : instruction.results) add_buffer(result.place);

  const Clock::time_point start = profiler ? Clock::now() : Clock::time_point();
  if (launcher_.launch(entry, kernel_sizes_, kernel_buffers_, scratch) != KernelStatus::ok) {
    throw InputError("an index is out of range in the kernel {}", kernel.name);
  }
  if (!profiler) return;
  event.time = Clock::now() - start;
  profiler(event);
}

void Machine::reshape(const Instruction& instruction) {
  const Value& source = read(instruction.args[0]);
  const Destination& result = instruction.results[0];
  Value& value = frame()[result.place];
  value = source;
  frame().evaluate(result.type.shape, value.shape);
  if (value.byte_count() != source.byte_count()) {
    throw InputError("cannot reshape [{}] to [{}] for \"{}\"", fmt::join(source.shape, ", "),
                     fmt::join(value.shape, ", "), result.name);
  }
}

void Machine::assign_results(const Instruction& instruction, Frame& to, Frame& from,
                             std::span<const Operand> values) {
  HONE_CHECK(values.size() == instruction.results.size());
  for (size_t i = 0; i < values.size(); ++i)
    to[instruction.results[i].place] = read(from, values[i]);
  to.match(instruction.results, "value");
}

void Machine::call(int32_t function, std::span<const Value> captured,
                   std::span<const Operand> args) {
  Frame& caller = frame();
  Frame& callee = push_frame(module_->executable.functions[function]);
  const std::vector<Destination>& parameters = callee.function().parameters;
  HONE_CHECK(parameters.size() == captured.size() + args.size());
  auto parameter = parameters.begin();
  for (const Value& value : captured) callee[parameter++->place] = value;
  for (const Operand arg : args) callee[parameter++->place] = read(caller, arg);
  callee.match(parameters, "parameter");
}

void Machine::make_closure(const Instruction& instruction) {
  auto closure = std::make_shared<Closure>();
  closure->function = instruction.index;
  for (const Operand arg : instruction.args) closure->captured.push_back(read(arg));
  frame()[instruction.results[0].place].closure = std::move(closure);
}

void Machine::finish(const Instruction& instruction) {
  if (depth_ > 1) {
    Frame& caller = frames_[depth_ - 2];
    assign_results(caller.last_instruction(), caller, frame(), instruction.args);
  } else {
    for (size_t i = 0; i < instruction.args.size(); ++i) {
      const Value& value = read(instruction.args[i]);
      const std::string& name = frame().function().results[i].name;
      gpu_ == nullptr ? outputs_->deliver(i, value, name) : deliver_from_gpu(i, value, name);
    }
  }
  pop_frame();
}

Tensor Machine::view(Operand operand) {
  if (gpu_ != nullptr) return download(operand);
  const Value& value = read(operand);
  return {value.dtype, value.shape, {arena_.pages(), value.data()}};
}

void Machine::take_results(const Instruction& instruction, std::span<const Tensor> tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    Value& value = frame()[instruction.results[i].place];
    if (gpu_ != nullptr) {
      upload(tensors[i], value);
      continue;
    }
    value.borrow(tensors[i]);
    value.block = arena_.allocate(value.byte_count());
    std::copy_n(tensors[i].bytes().data(), value.byte_count(), value.data());
  }
  frame().match(instruction.results, "value");
}

void Machine::call_host(const Instruction& instruction) {
  const auto found = host_functions.find(instruction.text);
  if (found == host_functions.end()) {
    if (!instruction.flag && instruction.results.empty()) return;  // A debug call only observes.
    throw InputError(
        "the module calls \"{}\", which the host has not registered; run it from a program that "
        "does, as docs/embedding.md shows",
        instruction.text);
  }
  std::vector<Tensor> args;
  std::vector<Tensor> results;
  args.reserve(instruction.args.size());
  for (const Operand arg : instruction.args) args.push_back(view(arg));
  for (const Destination& result : instruction.results) {
    if (!instruction.flag) break;
    std::vector<int64_t> shape;
    frame().evaluate(result.type.shape, shape);
    results.emplace_back(result.type.dtype, std::move(shape));
  }
  found->second(args, results);
  if (results.size() != instruction.results.size()) {
    throw InputError("the host's function \"{}\" gave {} results, not {}", instruction.text,
                     results.size(), instruction.results.size());
  }
  take_results(instruction, results);
}

void Machine::run_routine(const Instruction& instruction) {
  const Clock::time_point start = Clock::now();
  const std::vector<Operand>& args = instruction.args;
  const bool sorts = instruction.opcode == Opcode::sort;
  if (sorts) {
    make_results(instruction);
    const std::array sorted{view(instruction.results[0].place), view(instruction.results[1].place)};
    sort_along(view(args[0]), instruction.index, instruction.flag, sorted[0], sorted[1],
               launcher_.pool());
    for (size_t i = 0; gpu_ != nullptr && i < sorted.size(); ++i)
      gpu_->settle(read(instruction.results[i].place)).upload(sorted[i]);
  } else {
    const SuppressionLimits limits{scalar<int64_t>(args[2]), scalar<float>(args[3]),
                                   scalar<float>(args[4])};
    const Tensor kept = suppress_overlaps(view(args[0]), view(args[1]), limits, instruction.flag);
    take_results(instruction, {&kept, 1});
  }
  if (profiler) {
    profiler({.name = sorts ? "sort" : "non_max_suppression",
              .bytes = read(args[0]).byte_count(),
              .time = Clock::now() - start});
  }
}

}  // namespace hone::vm
