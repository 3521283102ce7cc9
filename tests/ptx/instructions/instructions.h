#pragma once

#include <span>
#include <string_view>

#include "tests/ptx/instructions/decoder.h"

/// The instruction set: a table for each file of this folder.
namespace ptx {

struct Opcode {
  /// The start of an instruction's name. The longest that matches is chosen, and its modifiers are
  /// taken.
  std::string_view name;
  Action (*decode)(Decoder&);
};

using Opcodes = std::span<const Opcode>;

/// For a name with a float type, these come before the others.
Opcodes float_opcodes();
Opcodes integer_opcodes();
Opcodes bit_opcodes();
Opcodes conversion_opcodes();
Opcodes memory_opcodes();
Opcodes control_opcodes();
Opcodes matrix_opcodes();
Opcodes wgmma_opcodes();
Opcodes copy_opcodes();
Opcodes mbarrier_opcodes();

/// Completes an instruction that has its name, line and guard.
void decode(const Isa& isa, Entry& entry, Instruction& instruction, std::vector<Operand> operands);

}  // namespace ptx
