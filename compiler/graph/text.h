#pragma once

#include <cstdint>
#include <string>

#include "compiler/graph/graph.h"

namespace hone {

enum class Constants : uint8_t {
  exact,        ///< The text parses back to an equal program.
  abbreviated,  ///< Large constants show only their type: for reading.
};

/// A tensor's type, or a closure's: "fn(f32[n]) -> (f32[n])".
std::string type_text(const Value& value);

/// The program in the text language: its distinct kernels, then its functions.
std::string to_text(const Program& program, Constants constants = Constants::exact);

/// All that a program's results depend on: its text, and a hash of each constant.
std::string text_with_weights(const Program& program);

}  // namespace hone
