#include "session/problems/source/source_builder.h"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "compiler/backends/size_scope.h"
#include "compiler/kernel/sizes.h"
#include "runtime/base/error.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "runtime/vm/module_file.h"
#include "session/problems/source/tensors.h"

namespace hone::source {
namespace {

using Role = Argument::Role;

std::unique_ptr<Toolchain> toolchain_for(const ProblemFile& problem, const Entry& entry,
                                         const Target& target) {
  if (entry.language == Language::opencl) return opencl_toolchain(problem, entry);
  return (entry.language == Language::cuda ? cuda_toolchain : c_toolchain)(problem, entry, target);
}

uint64_t bits_of(const Argument& scalar, const Bindings& values) {
  const DType dtype = scalar.type.dtype;
  const Tensor element(dtype, {});
  if (is_float(dtype)) {
    element.set_float(0, scalar.value->real);
  } else {
    const int64_t number = evaluate_size(scalar.value, values);
    if (wrap_to(dtype, number) != number)
      throw InputError("{} is {}, which does not fit in {}", scalar.name, number, to_string(dtype));
    element.set_integer(0, number);
  }
  uint64_t bits = 0;
  std::memcpy(&bits, element.bytes().data(), element.bytes().size());
  return bits;
}

std::array<int64_t, 3> extents_of(const std::vector<Expr>& formulas, const Bindings& values,
                                  const char* name) {
  const std::vector<int64_t> extents = evaluate_shape(formulas, values);
  if (std::ranges::min(extents) < 1 || std::ranges::max(extents) > Gpu::most_blocks)
    throw InputError("the {} would be [{}]", name, fmt::join(extents, ", "));
  std::array<int64_t, 3> all{1, 1, 1};
  std::ranges::copy(extents, all.begin());
  return all;
}

/// Writes the bytecode around one call.
class ModuleWriter {
 public:
  ModuleWriter(const ProblemFile& problem, const Dimensions& sizes, const Target& target,
               bool holds_inputs)
      : problem_(problem), sizes_(sizes), executable_{.target = target} {
    for (const Argument& argument : problem.arguments) {
      if (!argument.is_read()) continue;
      vm::Destination& parameter = main_.parameters.emplace_back(new_register(argument));
      if (holds_inputs && !argument.file.empty())
        parameter.default_weight = add_weight(argument, argument.file);
    }
  }

  Bytes returning_expected() && {
    for (const Argument& argument : problem_.arguments) {
      if (!argument.is_written()) continue;
      main_.results.push_back(new_register(argument));
      finish_.args.push_back(vm::weight_operand(add_weight(argument, argument.expected)));
    }
    return write();
  }

  Bytes calling(const Entry& entry, const Toolchain& toolchain, const Setting& setting,
                const std::stop_token& stop) && {
    Bindings values = integers_of(setting);
    values.insert(sizes_.begin(), sizes_.end());
    Call call{.setting = setting, .checks_types = setting == problem_.first_setting()};
    add_call(values, call.launch);
    vm::KernelCode& kernel = executable_.kernels.emplace_back(vm::KernelCode{
        .name = entry.function, .symbol = "hone_entry", .schedule = to_text(setting)});
    if (entry.is_for_gpu()) kernel.gpu = launching(entry, values, call.launch);
    toolchain.compile(call, executable_, stop);
    return write();
  }

 private:
  vm::Destination new_register(const Argument& argument) {
    const std::vector<int64_t> shape = describe(argument, sizes_).shape;
    return {main_.register_count++, argument.name,
            scope_.translate(TensorType{argument.type.dtype, {shape.begin(), shape.end()}})};
  }

  int32_t add_weight(const Argument& argument, const std::filesystem::path& file) {
    executable_.weights.push_back(read_tensor(argument, file, sizes_));
    return static_cast<int32_t>(executable_.weights.size() - 1);
  }

  vm::Destination add_result(const Argument& argument) {
    vm::Destination& result = main_.results.emplace_back(new_register(argument));
    result.output = static_cast<int32_t>(finish_.args.size());
    finish_.args.push_back(result.operand);
    return result;
  }

  /// The kernel's buffers are the arguments that are read, and then the outputs.
  void add_call(const Bindings& values, gpu::ForeignCall& launch) {
    vm::Instruction call{.opcode = vm::Opcode::kernel, .variants = {{}}};
    std::vector<vm::Operand>& inputs = call.variants[0].inputs;
    for (const Argument& argument : problem_.arguments) {
      const int64_t element_bytes = byte_size(argument.type.dtype);
      if (argument.role == Role::scalar) {
        launch.arguments.push_back({.bytes = element_bytes, .bits = bits_of(argument, values)});
        continue;
      }
      const size_t buffer =
          argument.is_read() ? inputs.size() : main_.parameters.size() + call.results.size();
      launch.arguments.push_back(
          {static_cast<int32_t>(buffer),
           element_bytes * count_elements(argument.type.dtype, describe(argument, sizes_).shape)});
      if (argument.role == Role::output) call.results.push_back(add_result(argument));
      if (argument.is_read()) inputs.push_back(main_.parameters[buffer].operand);
      if (argument.role != Role::inout) continue;
      const vm::Destination copy = add_result(argument);
      main_.code.push_back(
          {vm::Opcode::restore, {std::exchange(inputs.back(), copy.operand)}, {copy}});
    }
    buffers_ = static_cast<int32_t>(inputs.size() + call.results.size());
    main_.code.push_back(std::move(call));
  }

  vm::GpuCode launching(const Entry& entry, const Bindings& values,
                        gpu::ForeignCall& foreign) const {
    const Gpu& gpu = executable_.target.gpu.value();
    foreign.grid = extents_of(entry.grid, values, "grid");
    foreign.block = extents_of(entry.block, values, "block");
    const int64_t shared_bytes = evaluate_size(entry.shared_bytes, values);
    if (shared_bytes < 0 || shared_bytes > gpu.shared_bytes)
      throw InputError("it asks for {} bytes of shared memory, and the GPU has {}", shared_bytes,
                       gpu.shared_bytes);
    double threads = 1;
    for (const int64_t extent : foreign.block) threads *= static_cast<double>(extent);
    // OpenCL's limit depends on the kernel, so it is left to the driver.
    if (entry.language == Language::cuda && threads > gpu.block_threads)
      throw InputError("a block has {} threads, and the GPU allows {}", threads, gpu.block_threads);
    vm::GpuCode code;
    vm::GpuLaunch& launch =
        code.launches.emplace_back(vm::GpuLaunch{.blocks = SizeScope(code.sizes).translate(Expr(1)),
                                                 .shared_bytes = static_cast<int32_t>(shared_bytes),
                                                 .foreign = foreign});
    for (int32_t buffer = 0; buffer < buffers_; ++buffer) launch.buffers.push_back(buffer);
    return code;
  }

  Bytes write() {
    main_.code.push_back(finish_);
    executable_.functions = {main_};
    return vm::write_module(std::move(executable_));
  }

  const ProblemFile& problem_;
  const Dimensions& sizes_;
  vm::Executable executable_;
  vm::Function main_{.name = "main"};
  SizeScope scope_{main_.sizes};
  vm::Instruction finish_{.opcode = vm::Opcode::finish};
  int32_t buffers_ = 0;
};

/// The CPU beside a GPU, of which nothing is known but its architecture.
Target host_of(const Target& gpu) {
  return {.triple = gpu.triple, .cpu = "generic", .l1_bytes = 32 << 10, .l2_bytes = 256 << 10};
}

}  // namespace

void require_suitable(const ProblemFile& problem, const Target& target) {
  const Language language = problem.tuned.language;
  const std::string device = language == Language::cuda     ? "cuda"
                             : language == Language::opencl ? "opencl"
                                                            : "cpu";
  if (device_for(target) != device)
    throw InputError("{} is for the target {}, not for {}",
                     problem.tuned.source.filename().string(), device, hone::describe(target));
}

SourceBuilder::SourceBuilder(const ProblemFile& problem, Target target)
    : problem_(problem), target_(std::move(target)) {
  require_suitable(problem, target_);
  tuned_ = toolchain_for(problem, problem.tuned, target_);
}

Bytes SourceBuilder::build(const Setting& setting, const Dimensions& sizes,
                           const std::stop_token& stop) const {
  return ModuleWriter(problem_, sizes, target_, false)
      .calling(problem_.tuned, *tuned_, setting, stop);
}

Bytes SourceBuilder::build_reference(const Dimensions& sizes, const std::stop_token& stop) const {
  if (problem_.has_expected_files())
    return ModuleWriter(problem_, sizes, target_, true).returning_expected();
  const Entry& entry = problem_.reference;
  const Target target =
      entry.is_for_gpu() == problem_.tuned.is_for_gpu() ? target_ : host_of(target_);
  return ModuleWriter(problem_, sizes, target, true)
      .calling(entry, *toolchain_for(problem_, entry, target), problem_.first_setting(), stop);
}

}  // namespace hone::source
