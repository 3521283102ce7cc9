#pragma once

#include "runtime/vm/bytecode.h"

namespace hone::vm {

/// Whether every number in it that names a register, size, weight, kernel, function, instruction or
/// enumerator names one that exists, and each instruction has the operands of its opcode. It is
/// then safe to list and inspect. Running it still trusts its machine code.
bool is_well_formed(const Executable& executable);

}  // namespace hone::vm
