#pragma once

#include "compiler/backends/backend.h"
#include "compiler/backends/settings.h"

/// The compiler's side of include/hone/plugin.h. These throw `InputError` if the plug-in of the
/// target's accelerator is not loaded, and `Error` if it fails.
namespace hone::plugin {

/// Nothing if the kernel is left to the CPU.
std::optional<Settings> offered_settings(const Kernel& kernel, const Target& target);

const CodeGenerator& generator();

}  // namespace hone::plugin
