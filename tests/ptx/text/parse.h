#pragma once

#include <string_view>

#include "tests/ptx/machine/program.h"

namespace ptx {

/// Parses and decodes a whole module. Throws `Fault`, with the line, for anything that the
/// interpreter does not know or that the module's `.target` or `.version` lacks.
Module parse_module(std::string_view text);

}  // namespace ptx
