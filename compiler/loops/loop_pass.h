#pragma once

#include <functional>

namespace hone {

struct Kernel;
struct LoopKernel;

/// An embedding program's own pass over a kernel's loops, run between lowering and code generation.
/// It may be called from several threads at once. edit_loops.h has what it needs.
using LoopPass = std::function<LoopKernel(const Kernel& kernel, LoopKernel loops)>;

}  // namespace hone
