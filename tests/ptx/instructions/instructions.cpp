#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

const Opcode* find_opcode(std::string_view name, bool has_float_type) {
  const Opcode* best = nullptr;
  for (const Opcodes table :
       {has_float_type ? float_opcodes() : Opcodes(), integer_opcodes(), bit_opcodes(),
        conversion_opcodes(), memory_opcodes(), control_opcodes(), matrix_opcodes(),
        wgmma_opcodes(), copy_opcodes(), mbarrier_opcodes()}) {
    for (const Opcode& opcode : table) {
      const size_t size = opcode.name.size();
      const bool matches =
          name.starts_with(opcode.name) && (name.size() == size || name[size] == '.');
      if (matches && (best == nullptr || size > best->name.size())) best = &opcode;
    }
  }
  return best;
}

}  // namespace

void decode(const Isa& isa, Entry& entry, Instruction& instruction, std::vector<Operand> operands) {
  Decoder decoder(isa, entry, instruction, std::move(operands));
  const Opcode* opcode = find_opcode(instruction.name, decoder.has_float_type());
  if (opcode == nullptr) throw Fault("the interpreter does not know this instruction");
  std::string_view rest = opcode->name;
  for (size_t dot = 0; (dot = rest.rfind('.')) != std::string_view::npos;) {
    decoder.take(rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  instruction.action = opcode->decode(decoder);
  decoder.finish();
}

}  // namespace ptx
