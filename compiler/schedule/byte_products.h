#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// Whether the stage sums, in `i32`, the products of two tensors' 8-bit elements.
bool sums_byte_products(const Stage& stage);

}  // namespace hone
