#pragma once

#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_ir.h"

namespace hone {

struct Structure;

struct LoweredKernel {
  LoopKernel loops;
  std::optional<Kernel> prepare;  ///< What is computed from constants alone.
};

/// The stages that are computed from constants alone, as a kernel that outputs those that nests
/// read.
std::optional<Kernel> constant_part(const Structure& structure);

/// The arguments of a structure's loops: the inputs that its nests read, the outputs of `prepare`,
/// then the kernel's outputs. `stored_as` gives the type that a buffer holds for a tensor's.
std::vector<Buffer> argument_buffers(const Structure& structure,
                                     const std::optional<Kernel>& prepare,
                                     DType (*stored_as)(DType));

}  // namespace hone
