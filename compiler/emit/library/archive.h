#pragma once

#include <string>
#include <vector>

#include "compiler/emit/library/driver.h"
#include "runtime/target/target.h"

namespace hone::library {

/// An `ar` file of the driver, with its weights, and of the kernels' objects.
std::string emit_archive(const Driver& driver, const Target& target, const std::string& name,
                         const std::vector<std::string>& kernels);

}  // namespace hone::library
