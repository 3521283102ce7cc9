#pragma once

#include <map>
#include <string>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/syntax/tokens.h"

namespace hone {

struct ParsedKernel {
  Kernel kernel;
  std::map<std::string, Token> stage_tokens;  ///< For later errors to point at.
};

/// Parses from the keyword `kernel` to the closing brace. A reduction or scan inside a larger
/// expression becomes a stage of its own.
ParsedKernel parse_kernel(Tokens& tokens);

}  // namespace hone
