#include "runtime/vm/verify.h"

#include <algorithm>
#include <utility>

#include "runtime/base/limits.h"

namespace hone::vm {
namespace {

bool is_below(int64_t number, auto count) { return number >= 0 && std::cmp_less(number, count); }

/// Operands come before their users, so there is no cycle.
bool is_well_formed(const SizeTable& sizes) {
  std::vector<int64_t> operations;
  for (const SizeNode& node : sizes.nodes) {
    const bool is_leaf = node.op == SizeOp::constant || node.op == SizeOp::variable;
    if (node.op == SizeOp::variable && !is_below(node.a, sizes.variables.size())) return false;
    if (!is_leaf && (node.op > SizeOp::less || !is_below(node.a, operations.size()) ||
                     !is_below(node.b, operations.size())))
      return false;
    operations.push_back(is_leaf ? 0 : 1 + operations[node.a] + operations[node.b]);
    if (operations.back() > limits::size_operations) return false;
  }
  return true;
}

bool are_sizes_of(const SizeTable& sizes, const std::vector<SizeId>& ids) {
  return std::ranges::all_of(ids, [&](SizeId id) { return is_below(id, sizes.nodes.size()); });
}

bool is_well_formed(const KernelCode& kernel, const Target& target) {
  const auto is_negative = [](int64_t bytes) { return bytes < 0; };
  if (kernel.offloaded &&
      (!target.accelerator || std::ranges::any_of(kernel.offloaded->scratch_bytes, is_negative)))
    return false;
  if (!kernel.gpu || !target.gpu) return !kernel.gpu && !target.gpu;
  const GpuCode& gpu = *kernel.gpu;
  const auto is_of_one_rank = [&](const GpuTensorMap& map) {
    return map.box.size() == map.extents.size() && map.box.size() == map.strides.size() + 1 &&
           are_sizes_of(gpu.sizes, map.extents) && are_sizes_of(gpu.sizes, map.strides);
  };
  return is_well_formed(gpu.sizes) && are_sizes_of(gpu.sizes, gpu.scratch_bytes) &&
         std::ranges::all_of(gpu.launches, [&](const GpuLaunch& launch) {
           return are_sizes_of(gpu.sizes, {launch.blocks}) &&
                  std::ranges::all_of(launch.tensor_maps, is_of_one_rank);
         });
}

class FunctionCheck {
 public:
  FunctionCheck(const Executable& executable, const Function& function)
      : executable_(executable), function_(function) {}

  bool passes() const {
    const auto has_type = [&](const Destination& result) { return fits(result.type); };
    return is_well_formed(function_.sizes) && all_fit(function_.parameters) &&
           std::ranges::all_of(function_.results, has_type) && all_fit(function_.code) &&
           all_fit(function_.caches) && !function_.code.empty() &&
           function_.code.back().opcode == Opcode::finish;
  }

 private:
  template <typename Item>
  bool all_fit(const std::vector<Item>& items) const {
    return std::ranges::all_of(items, [&](const Item& item) { return fits(item); });
  }

  bool fits(Operand operand) const {
    return is_weight(operand) ? weight_of(operand) < executable_.weights.size()
                              : operand < function_.register_count;
  }

  bool fits(const Type& type) const {
    return is_dtype(type.dtype) && type.shape.size() <= limits::rank &&
           are_sizes_of(function_.sizes, type.shape);
  }

  bool fits(const Destination& destination) const {
    return is_below(destination.operand, function_.register_count) && fits(destination.type) &&
           (destination.output == Destination::no_output ||
            is_below(destination.output, function_.results.size())) &&
           (destination.default_weight == Destination::no_default ||
            is_below(destination.default_weight, executable_.weights.size()));
  }

  bool fits(const Cache& cache) const {
    return is_below(cache.parameter, function_.parameters.size()) &&
           is_below(cache.result, function_.results.size()) &&
           is_below(cache.axis, function_.parameters[cache.parameter].type.shape.size()) &&
           is_below(function_.capacity, function_.sizes.variables.size());
  }

  bool fits(const Variant& variant) const {
    return is_below(variant.kernel, executable_.kernels.size()) && all_fit(variant.inputs) &&
           variant.least_extents.size() == variant.most_extents.size() &&
           variant.most_extents.size() <= variant.extents.size() &&
           are_sizes_of(function_.sizes, variant.offsets);
  }

  bool fits(const Instruction& instruction) const {
    return all_fit(instruction.args) && all_fit(instruction.results) &&
           all_fit(instruction.variants) && are_sizes_of(function_.sizes, instruction.sizes) &&
           are_sizes_of(function_.sizes, instruction.extents) && suits_its_opcode(instruction);
  }

  bool suits_its_opcode(const Instruction& instruction) const {
    const size_t args = instruction.args.size();
    const size_t results = instruction.results.size();
    switch (instruction.opcode) {
      case Opcode::kernel:
        return !instruction.variants.empty() &&
               std::ranges::all_of(instruction.variants, [&](const Variant& variant) {
                 return variant.extents.size() <= instruction.extents.size();
               });
      case Opcode::reshape:
        return args == 1 && results == 1;
      case Opcode::move:
        return args == results;
      case Opcode::bind_size:
        return args == 1 && is_below(instruction.index, function_.sizes.variables.size());
      case Opcode::require:
        return instruction.sizes.size() == 1;
      case Opcode::jump:
        return is_below(instruction.index, function_.code.size());
      case Opcode::jump_unless:
        return args + instruction.sizes.size() == 1 &&
               is_below(instruction.index, function_.code.size());
      case Opcode::call:
      case Opcode::closure:
        return is_below(instruction.index, executable_.functions.size());
      case Opcode::call_closure:
        return args >= 1;
      case Opcode::sort:
        return args == 1 && results == 2 &&
               is_below(instruction.index, instruction.results[0].type.shape.size());
      case Opcode::suppress:
        return args == 5 && results == 1;
      case Opcode::finish:
        return args == function_.results.size();
      case Opcode::grow:
        return args == 1 && results == 1 && instruction.sizes.size() == 1 &&
               !function_.caches.empty() && is_below(instruction.index, function_.code.size());
      case Opcode::finish_early:
        return args == function_.caches.size();
      case Opcode::next_turn:
        return is_below(instruction.index, function_.sizes.variables.size());
      case Opcode::take_row:
        return args == 1 && results == 1 && instruction.sizes.size() == 1;
      case Opcode::add_row:
      case Opcode::restore:
        return args == 1 && results == 1;
      case Opcode::release:
      case Opcode::call_host:
        return true;
    }
    return false;
  }

  const Executable& executable_;
  const Function& function_;
};

}  // namespace

bool is_well_formed(const Executable& executable) {
  const auto is_good_kernel = [&](const KernelCode& kernel) {
    return is_well_formed(kernel, executable.target);
  };
  const auto is_good_function = [&](const Function& function) {
    return FunctionCheck(executable, function).passes();
  };
  return std::ranges::all_of(executable.kernels, is_good_kernel) &&
         std::ranges::all_of(executable.functions, is_good_function);
}

}  // namespace hone::vm
