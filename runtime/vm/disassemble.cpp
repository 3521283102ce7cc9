#include <fmt/format.h>

#include <array>

#include "runtime/vm/bytecode.h"

namespace hone::vm {
namespace {

template <typename Item, typename Print>
std::string list(const std::vector<Item>& items, Print print, std::string_view separator = ", ") {
  std::string text;
  for (const Item& item : items) {
    if (&item != items.data()) text += separator;
    text += print(item);
  }
  return text;
}

std::string operand_text(Operand operand) {
  return is_weight(operand) ? fmt::format("w{}", weight_of(operand)) : fmt::format("r{}", operand);
}

class Printer {
 public:
  Printer(const Executable& executable, const Function& function)
      : executable_(executable), function_(function) {}

  std::string print() const {
    std::string text = fmt::format(
        "fn {}({}) -> ({})\n", function_.name, destinations(function_.parameters),
        list(function_.results, [&](const Destination& result) { return type_of(result); }));
    for (size_t at = 0; at < function_.code.size(); ++at) {
      const Instruction& instruction = function_.code[at];
      text += fmt::format("{:5}  {}{}{}\n", at, destinations(instruction.results),
                          instruction.results.empty() ? "" : " = ", operation(instruction));
    }
    return text;
  }

 private:
  std::string type_of(const Destination& destination) const {
    return destination.is_closure ? "closure" : function_.sizes.to_text(destination.type);
  }

  std::string destinations(const std::vector<Destination>& all) const {
    return list(all, [&](const Destination& one) {
      return fmt::format("{}: {}", operand_text(one.operand), type_of(one));
    });
  }

  std::string variant_text(const Variant& variant) const {
    const KernelCode& kernel = executable_.kernels[variant.kernel];
    const std::string sizes =
        variant.extents.empty()
            ? ""
            : fmt::format("@{}{}", variant.is_exact ? "=" : "", fmt::join(variant.extents, "x"));
    const std::string range = variant.most_extents.empty()
                                  ? ""
                                  : fmt::format("[{}..{}]", fmt::join(variant.least_extents, "x"),
                                                fmt::join(variant.most_extents, "x"));
    const auto size_text = [&](SizeId id) { return function_.sizes.to_text(id); };
    const std::string offsets = variant.offsets.empty()
                                    ? ""
                                    : fmt::format(" at bytes {}", list(variant.offsets, size_text));
    return fmt::format("{}{}{}({}){}", kernel.name, sizes, range,
                       list(variant.inputs, operand_text), offsets);
  }

  /// What stands between the opcode and the arguments.
  std::string subject(const Instruction& instruction) const {
    switch (instruction.opcode) {
      case Opcode::kernel:
        return list(
            instruction.variants, [&](const Variant& each) { return variant_text(each); }, " or ");
      case Opcode::bind_size:
      case Opcode::next_turn:
        return function_.sizes.variables[instruction.index];
      case Opcode::require:
      case Opcode::take_row:
        return function_.sizes.to_text(instruction.sizes[0]);
      case Opcode::jump_unless:
        if (instruction.sizes.empty()) return std::to_string(instruction.index);
        return fmt::format("{} {}", instruction.index,
                           function_.sizes.to_text(instruction.sizes[0]));
      case Opcode::jump:
      case Opcode::sort:
      case Opcode::grow:
        return std::to_string(instruction.index);
      case Opcode::call:
      case Opcode::closure:
        return executable_.functions[instruction.index].name;
      default:
        return instruction.text;
    }
  }

  std::string operation(const Instruction& instruction) const {
    constexpr std::array<std::string_view, 21> names{
        "kernel",   "reshape",     "move",   "release", "bind_size",    "require",
        "jump",     "jump_unless", "call",   "closure", "call_closure", "call_host",
        "sort",     "suppress",    "finish", "grow",    "finish_early", "next_turn",
        "take_row", "add_row",     "restore"};
    std::string text(names.at(static_cast<size_t>(instruction.opcode)));
    for (const std::string& part : {subject(instruction), list(instruction.args, operand_text)}) {
      if (!part.empty()) text += " " + part;
    }
    return text;
  }

  const Executable& executable_;
  const Function& function_;
};

}  // namespace

std::string disassemble(const Executable& executable) {
  std::string text;
  for (size_t i = 0; i < executable.weights.size(); ++i) {
    const Tensor& weight = executable.weights[i];
    text +=
        fmt::format("w{}: {}[{}]\n", i, to_string(weight.dtype()), fmt::join(weight.shape(), ", "));
  }
  for (const Function& function : executable.functions) {
    text += (text.empty() ? "" : "\n") + Printer(executable, function).print();
  }
  return text;
}

}  // namespace hone::vm
