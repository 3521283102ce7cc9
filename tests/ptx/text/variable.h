#pragma once

#include <memory>
#include <string_view>

#include "tests/ptx/machine/program.h"
#include "tests/ptx/text/tokens.h"

namespace ptx {

/// A name for some memory.
struct Variable {
  std::string_view name;
  Space space;
  uint32_t alignment = 0;
  uint32_t bytes = 0;                                   ///< Dynamic shared memory has none.
  std::shared_ptr<const std::vector<std::byte>> table;  ///< The contents of a global one.
};

/// Reads what follows the space, as in `.align 16 .b8 tile[512]`, with any initialiser.
Variable parse_variable(Tokens& tokens, Space space);

}  // namespace ptx
