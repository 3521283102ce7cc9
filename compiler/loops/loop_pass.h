#pragma once

#include <functional>
#include <string_view>

namespace hone {

struct Kernel;
struct LoopKernel;

/// An embedding program's own pass over a kernel's loops, run as soon as they are built. Its result
/// is verified. It may be called from several threads at once. edit_loops.h has what it needs.
using LoopPass = std::function<LoopKernel(const Kernel& kernel, LoopKernel loops)>;

/// Is shown the loops after each pass of lowering. The first is `build_loops`, which makes them.
using LoopObserver = std::function<void(std::string_view pass, const LoopKernel& loops)>;

}  // namespace hone
