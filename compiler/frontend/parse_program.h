#pragma once

#include <string_view>

#include "compiler/graph/graph.h"
#include "compiler/kernel/check_indices.h"

namespace hone {

/// Parses the text of a `.hone` file. Every index of its kernels is proved to be in bounds, or is
/// checked at run time. Throws `InputError` with `file`, the line, the column and a caret.
Program parse_program(std::string_view text, std::string_view file = "<program>",
                      Indices indices = Indices::checked);

}  // namespace hone
