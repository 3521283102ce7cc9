#pragma once

#include <cstdint>
#include <string>

#include "compiler/graph/graph.h"

namespace hone {

enum class Constants : uint8_t {
  exact,        ///< The text parses back to an equal program.
  abbreviated,  ///< Large constants show only their type: for reading.
};

/// The program in the text language: its distinct kernels, then its functions.
std::string to_text(const Program& program, Constants constants = Constants::exact);

}  // namespace hone
