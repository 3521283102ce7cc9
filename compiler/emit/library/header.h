#pragma once

#include <string>

#include "compiler/emit/library/driver.h"
#include "runtime/target/target.h"

namespace hone::library {

/// What every such header starts with.
inline constexpr std::string_view header_mark = "/* A model that Hone compiled";

/// The C declarations of the function `<name>_run`.
std::string emit_header(const Driver& driver, const Target& target, const std::string& name);

}  // namespace hone::library
