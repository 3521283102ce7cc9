#pragma once

#include <string>

#include "compiler/emit/library/driver.h"
#include "runtime/target/target.h"

namespace hone::library {

/// What every such header starts with.
inline constexpr std::string_view header_mark = "/* A model that Hone compiled";

/// Any text as part of a C name: each run of other characters becomes an underscore.
std::string c_name(const std::string& text);

/// The C declarations of the function `<name>_run`.
std::string emit_header(const Driver& driver, const Target& target, const std::string& name);

}  // namespace hone::library
