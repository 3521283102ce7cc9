#pragma once

#include <functional>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runners/trial/expectation.h"
#include "runtime/target/target.h"

namespace hone {

struct WinogradShape {
  int window;
  int stride;
  int tile;
};

/// Runs a convolution under a schedule with that shape, on images and weights of many kinds. Each
/// result must be as exact as its own terms allow, and ordinary data must take the fast path.
void check_winograd(const WinogradShape& shape, const Target& target,
                    const std::function<Computation(const Kernel&, const Schedule&)>& compile);

}  // namespace hone
