#pragma once

#include "compiler/backends/backend.h"

namespace hone::cpu {

/// x86-64 and AArch64, through LLVM. A kernel becomes a relocatable object.
const Backend& backend();

}  // namespace hone::cpu
