#pragma once

#include "compiler/emit/library/driver.h"
#include "compiler/module/build_module.h"

namespace hone {

/// Translates the bytecode of "main", and gives each of its tensors a place for the greatest size
/// that `bounds` allow. Throws `InputError` if there is no such size.
library::Driver plan_driver(const Build& build, const Dimensions& bounds);

}  // namespace hone
