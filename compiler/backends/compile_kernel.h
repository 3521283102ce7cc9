#pragma once

#include <optional>
#include <string>

#include "compiler/backends/backend.h"

namespace hone {

/// Goes up when the same schedule may give different code, so that old results are rechecked.
inline constexpr int generator_version = 3;

/// `symbol` is an identifier. With a `slot`, the output's buffer is the whole that holds it.
/// Throws `IllegalSchedule`. May be called from several threads.
CompiledKernel compile_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const std::string& symbol, const LoopPass& pass = {},
                              const std::optional<Slot>& slot = {});

/// The code that `compile_kernel` generates, as text.
std::string list_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const std::string& symbol, Listing listing);

}  // namespace hone
