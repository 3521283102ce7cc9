#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// Throws `InputError` unless names, scopes, ranks and types are as kernel.h requires. It does not
/// look at the values of indices.
void verify(const Kernel& kernel);

}  // namespace hone
