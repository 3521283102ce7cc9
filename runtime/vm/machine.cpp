#include "runtime/vm/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/devices/cpu/routines.h"
#include "runtime/vm/rows.h"

namespace hone::vm {
namespace {

using Clock = std::chrono::steady_clock;

/// Deeper recursion makes its frames anew in each call, so that one call cannot leave them all.
constexpr size_t most_kept_frames = 4096;

/// The least is the best. An exact variant that serves the extents comes before all others.
/// compiler/library/choose_variant.cpp has the same rule as a formula.
double distance(const Variant& variant, const std::vector<int64_t>& extents) {
  if (!variant.is_exact) return ratio_between(variant.extents, extents);
  if (variant.extents == extents) return 0;
  bool is_in_range = !variant.most_extents.empty();
  for (size_t i = 0; is_in_range && i < variant.most_extents.size(); ++i)
    is_in_range = variant.least_extents[i] <= extents[i] && extents[i] <= variant.most_extents[i];
  return is_in_range ? 1 - 1 / ratio_between(variant.extents, extents)
                     : std::numeric_limits<double>::infinity();
}

}  // namespace

void require_within_capacity(int64_t length, int64_t capacity) {
  if (length <= capacity) return;
  throw InputError(
      "the context would grow to {}, past the session's capacity of {}; the state is as it was, so "
      "give fewer tokens, truncate or reset it, or make a larger session",
      length, capacity);
}

template <typename T>
T Machine::scalar(Operand operand) {
  const Value& value = read(operand);
  if (value.byte_count() != sizeof(T)) {
    throw InputError("expected one element, not {}[{}]", to_string(value.dtype),
                     fmt::join(value.shape, ", "));
  }
  if (is_weight(operand)) return module_->executable.weights[weight_of(operand)].elements<T>()[0];
  T result;
  launcher_->read(value, std::as_writable_bytes(std::span(&result, 1)));
  return result;
}

template <typename Input>
void Machine::interpret(const Call& outermost, std::span<Input> inputs) {
  const Function& function = outermost.function;
  require_idle();
  if (inputs.size() != function.parameters.size()) {
    throw InputError("{} takes {} inputs, not {}", function.name, function.parameters.size(),
                     inputs.size());
  }
  module_ = &outermost.module;
  launcher_ = &outermost.launcher;
  outputs_ = &outermost.outputs;
  wants_only_caches_ = outermost.wants_only_caches;
  ++call_;
  choices_.resize(std::max(choices_.size(), module_->executable.kernels.size()));
  try {
    Frame& first = push_frame(function);
    if (outermost.capacity > 0) first.bind(function.capacity, outermost.capacity);
    for (size_t i = 0; i < inputs.size(); ++i)
      take_input(inputs[i], first[function.parameters[i].operand]);
    first.match(function.parameters, "input");
    while (depth_ > 0) execute(frame().next_instruction());
  } catch (...) {
    while (depth_ > 0) pop_frame();
    launcher_->abandon_call();
    throw;
  }
  frames_.resize(std::min(frames_.size(), most_kept_frames));
}

void Machine::run(const Call& outermost, std::span<const Tensor> inputs) {
  interpret(outermost, inputs);
}

void Machine::run(const Call& outermost, std::vector<Value> inputs) {
  interpret(outermost, std::span(inputs));
}

void Machine::run(const Call& outermost, std::span<const Value> inputs) {
  interpret(outermost, inputs);
}

void Machine::require_idle() const {
  if (is_running()) throw InputError("an executor runs one call at a time");
}

void Machine::take_input(const Tensor& input, Value& value) {
  launcher_->uses_host_memory() ? value.borrow(input) : copy_in(input, value);
}

void Machine::take_input(const Value& input, Value& value) {
  value = input;
  if (launcher_->uses_host_memory() || input.on_gpu != gpu::Address()) return;
  value.block = launcher_->allocate(value.byte_count());
  launcher_->write(value, {input.borrowed, static_cast<size_t>(value.byte_count())});
}

void Machine::copy_in(const Tensor& tensor, Value& value) {
  value.borrow(tensor);
  value.block = launcher_->allocate(value.byte_count());
  launcher_->write(value, tensor.bytes());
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
      assign_results(instruction, frame(), frame(), args);
      if (!instruction.flag) frame().match(instruction.results, "value");
      return;
    case Opcode::release:
      for (const Operand operand : args) frame()[operand].clear();
      return;
    case Opcode::bind_size:
      return frame().bind(instruction.index, scalar<int64_t>(args[0]));
    case Opcode::require:
      if (frame().evaluate(instruction.sizes[0]) == 0) throw InputError("{}", instruction.text);
      return;
    case Opcode::jump:
      return frame().jump(instruction.index);
    case Opcode::jump_unless:
      if ((args.empty() ? frame().evaluate(instruction.sizes[0]) : scalar<uint8_t>(args[0])) == 0)
        frame().jump(instruction.index);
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
    case Opcode::grow:
      return grow(instruction);
    case Opcode::finish_early:
      return finish_early(instruction);
    case Opcode::next_turn:
      return frame().next_turn(instruction.index);
    case Opcode::take_row:
      return take_row(*launcher_, read(args[0]), frame().evaluate(instruction.sizes[0]),
                      frame()[instruction.results[0].operand]);
    case Opcode::restore:
      return restore(instruction);
    case Opcode::add_row:
      return add_row(*launcher_, read(args[0]), frame()[instruction.results[0].operand],
                     instruction.results[0].name);
  }
  HONE_UNREACHABLE();
}

void Machine::make_results(const Instruction& instruction) {
  for (const Destination& result : instruction.results) {
    Value& value = frame()[result.operand];
    value.dtype = result.type.dtype;
    frame().evaluate(result.type.shape, value.shape);
    const bool is_output = depth_ == 1 && result.output != Destination::no_output;
    if (is_output && outputs_->lend(result.output, value)) continue;
    value.block = launcher_->allocate(value.byte_count());
  }
}

const Variant& Machine::nearest_variant(const Instruction& instruction) {
  if (instruction.variants.size() == 1) return instruction.variants[0];
  frame().evaluate(instruction.extents, kernel_extents_);
  const std::vector<Variant>& variants = instruction.variants;
  Choice& last = choices_[variants[0].kernel];
  if (last.call != call_ || last.extents != kernel_extents_ || last.variant >= variants.size()) {
    last.call = call_;
    last.extents = kernel_extents_;
    last.variant = std::ranges::min_element(
                       variants, {},
                       [&](const Variant& variant) { return distance(variant, kernel_extents_); }) -
                   variants.begin();
  }
  return variants[last.variant];
}

void Machine::run_kernel(const Instruction& instruction) {
  frame().evaluate(instruction.sizes, kernel_sizes_);
  const Variant& variant = nearest_variant(instruction);
  if (!instruction.flag) make_results(instruction);
  const auto add_buffer = [&](Operand operand) {
    kernel_buffers_.push_back({&read(operand), frame().offset_of(variant, kernel_buffers_.size())});
  };
  kernel_buffers_.clear();
  for (const Operand input : variant.inputs) add_buffer(input);
  for (const Destination& result : instruction.results) add_buffer(result.operand);
  const std::chrono::nanoseconds time = launcher_->launch(
      *module_,
      {variant.kernel, kernel_sizes_, kernel_buffers_, poisons_scratch, profiler != nullptr});
  if (profiler) profile_kernel(variant, time);
}

void Machine::profile_kernel(const Variant& variant, std::chrono::nanoseconds time) const {
  const KernelCode& kernel = module_->executable.kernels[variant.kernel];
  KernelEvent event{
      .name = kernel.name, .source = kernel.source, .sizes = kernel_sizes_, .time = time};
  for (const KernelCall::Buffer& buffer : kernel_buffers_)
    event.bytes += buffer.value->byte_count();
  for (const Operand input : variant.inputs) {
    if (is_weight(input)) event.weight_bytes += module_->weights[weight_of(input)].byte_count();
  }
  profiler(event);
}

void Machine::reshape(const Instruction& instruction) {
  const Value& source = read(instruction.args[0]);
  const Destination& result = instruction.results[0];
  Value& value = frame()[result.operand];
  value = source;
  frame().evaluate(result.type.shape, value.shape);
  if (value.byte_count() != source.byte_count()) {
    throw InputError("cannot reshape [{}] to [{}] for \"{}\"", fmt::join(source.shape, ", "),
                     fmt::join(value.shape, ", "), result.name);
  }
}

void Machine::restore(const Instruction& instruction) {
  const auto start = std::chrono::steady_clock::now();
  make_results(instruction);
  const Value& source = read(instruction.args[0]);
  const Value& copy = frame()[instruction.results[0].operand];
  if (copy.byte_count() != source.byte_count()) throw InputError("the module is damaged");
  launcher_->copy({&source}, {&copy}, source.byte_count());
  restoring_time += std::chrono::steady_clock::now() - start;
}

void Machine::grow(const Instruction& instruction) {
  if (frame().capacity() == 0) return frame().jump(instruction.index);
  require_within_capacity(frame().evaluate(instruction.sizes[0]), frame().capacity());
  const Destination& result = instruction.results[0];
  Value& value = frame()[result.operand];
  value = read(instruction.args[0]);
  frame().evaluate(result.type.shape, value.shape);
}

void Machine::assign_results(const Instruction& instruction, Frame& to, Frame& from,
                             std::span<const Operand> values) {
  HONE_CHECK(values.size() == instruction.results.size());
  for (size_t i = 0; i < values.size(); ++i)
    to[instruction.results[i].operand] = read(from, values[i]);
}

void Machine::call(int32_t function, std::span<const Value> captured,
                   std::span<const Operand> args) {
  Frame& caller = frame();
  Frame& callee = push_frame(module_->executable.functions[function]);
  const std::vector<Destination>& parameters = callee.function().parameters;
  HONE_CHECK(parameters.size() == captured.size() + args.size());
  auto parameter = parameters.begin();
  for (const Value& value : captured) callee[parameter++->operand] = value;
  for (const Operand arg : args) callee[parameter++->operand] = read(caller, arg);
  callee.match(parameters, "parameter");
}

void Machine::make_closure(const Instruction& instruction) {
  auto closure = std::make_shared<Closure>();
  closure->function = instruction.index;
  for (const Operand arg : instruction.args) closure->captured.push_back(read(arg));
  frame()[instruction.results[0].operand].closure = std::move(closure);
}

void Machine::finish(const Instruction& instruction) {
  if (depth_ > 1) {
    Frame& caller = frames_[depth_ - 2];
    assign_results(caller.last_instruction(), caller, frame(), instruction.args);
    caller.match(caller.last_instruction().results, "value");
  } else {
    for (size_t i = 0; i < instruction.args.size(); ++i) deliver(i, instruction.args[i]);
  }
  pop_frame();
}

void Machine::finish_early(const Instruction& instruction) {
  if (depth_ > 1 || !wants_only_caches_) return;
  for (size_t i = 0; i < instruction.args.size(); ++i)
    deliver(frame().function().caches[i].result, instruction.args[i]);
  pop_frame();
}

void Machine::deliver(size_t result, Operand value) {
  outputs_->deliver(result, read(value), frame().function().results[result].name);
}

Tensor Machine::view(Operand operand) {
  if (is_weight(operand)) return module_->executable.weights[weight_of(operand)];
  return launcher_->view(read(operand));
}

void Machine::take_results(const Instruction& instruction, std::span<const Tensor> tensors) {
  for (size_t i = 0; i < tensors.size(); ++i)
    copy_in(tensors[i], frame()[instruction.results[i].operand]);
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
    const std::array sorted{view(instruction.results[0].operand),
                            view(instruction.results[1].operand)};
    sort_along(view(args[0]), instruction.index, instruction.flag, sorted[0], sorted[1], *pool_);
    for (size_t i = 0; i < sorted.size(); ++i)
      launcher_->write(read(instruction.results[i].operand), sorted[i].bytes());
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
