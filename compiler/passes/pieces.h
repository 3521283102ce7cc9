#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace hone {

/// Whether the two kernels could run piece by piece: along some axis of the consumer's result, each
/// piece needs only a piece of `input`, which is the producer's result, and of every reduction in
/// either kernel. Neighbouring pieces may overlap, as a window's do. A single row is one piece.
bool can_run_piecewise(const Kernel& producer, const Kernel& consumer, const std::string& input);

}  // namespace hone
