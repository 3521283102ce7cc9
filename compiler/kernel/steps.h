#pragma once

#include <set>
#include <string>

#include "compiler/kernel/kernel.h"

namespace hone {

/// The kernel's tensors whose last bit can become a whole step: they reach a comparison, a rounding
/// or an integer, with no sum of products between. `outputs` names those that do so in later
/// kernels. A choice between two functions of one value, as in a leaky Relu, is no step.
std::set<std::string> tensors_before_steps(const Kernel& kernel,
                                           std::set<std::string> outputs = {});

}  // namespace hone
