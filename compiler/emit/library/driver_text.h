#pragma once

#include <string>

#include "compiler/emit/library/driver.h"
#include "runtime/target/target.h"

namespace hone::library {

/// LLVM's assembly for the function `<name>_run`, as the header declares it. It uses a global
/// `@weight.N` for each weight, and does not define those.
std::string driver_text(const Driver& driver, const Target& target, const std::string& name);

}  // namespace hone::library
