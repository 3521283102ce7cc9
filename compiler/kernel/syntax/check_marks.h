#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// Throws `InputError` if a loop's body does not suit its mark, or plainly breaks its promise.
void check_mark(const Step& loop);

}  // namespace hone
