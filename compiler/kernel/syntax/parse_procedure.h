#pragma once

#include <set>
#include <string>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/syntax/tokens.h"

namespace hone {

/// Parses a kernel's loops, from the opening brace to the closing one. `kernel` has all its stages
/// and outputs.
Procedure parse_procedure(Tokens& tokens, const Kernel& kernel, const std::set<std::string>& sizes);

}  // namespace hone
