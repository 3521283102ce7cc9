#pragma once

#include "compiler/kernel/kernel.h"

namespace hone {

/// What to do about indices that cannot be proved in bounds.
enum class Indices : uint8_t {
  checked,     ///< Check them at run time.
  as_written,  ///< Trust them, as those of a kernel that Hone printed can be.
};

/// Makes a kernel that someone wrote safe to run. An index or scatter position that can be proved
/// in bounds, given the selects around it, stays as it is. Any other becomes `checked`.
///
/// Throws `InputError` for an index that is sure to be out of bounds.
Kernel check_indices(const Kernel& kernel);

/// The same for one stage of `kernel`.
Stage check_indices(const Kernel& kernel, const Stage& stage);

}  // namespace hone
