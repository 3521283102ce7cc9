#pragma once

#include <cstdint>

#include "runtime/target/target.h"

namespace hone {

/// How closely a worker is confined. The runner decides, never a job.
enum class Sandbox : uint8_t { strict, for_driver };

/// The strictest in which the device can run code.
Sandbox sandbox_for(const Target& device);

/// Limits this process for good, before it runs generated code: no core files, first in line when
/// the system runs out of memory, and `memory_bytes` more to allocate, besides a stack for each
/// CPU. Where the kernel has seccomp it also cannot open a socket, write or remove a file, start a
/// program or signal another process. It keeps the descriptors that it has. Call it before starting
/// threads.
///
/// A GPU's driver needs its device files, vast mappings, a cache on disk and sometimes a linker, so
/// `for_driver` sets only the first two limits.
void enter_sandbox(int64_t memory_bytes, Sandbox sandbox = Sandbox::strict);

}  // namespace hone
