#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/base/tensor.h"
#include "runtime/target/target.h"

/// What the tests of matrix instructions share.
namespace hone {

Target x86(const std::string& cpu);
Target arm(const std::string& cpu);

/// Integers span their type, and half are at its ends, where an instruction might saturate.
std::vector<Tensor> extreme_inputs(const Kernel& kernel, const Bindings& sizes = {});

}  // namespace hone
