#pragma once

#include <string>
#include <string_view>

#include "compiler/graph/graph.h"

namespace hone {

/// The program as a versioned JSON document, with every name kept. Kernels, types and conditions
/// are strings in the text language.
std::string to_json(const Program& program);

/// Throws `InputError` for a malformed program or a later version. Indices are taken as written,
/// so pass the kernels of a document that someone else may have edited through `check_indices`.
Program program_from_json(std::string_view text);

}  // namespace hone
