#pragma once

#include <cstdint>

namespace hone {

/// Limits this process for good, before it runs generated code: no core files, first in line when
/// the system runs out of memory, and `memory_bytes` more to allocate, besides a stack for each
/// CPU. Where the kernel has seccomp it also cannot open a socket, write or remove a file, start a
/// program or signal another process. It keeps the descriptors that it has. Call it before starting
/// threads.
void enter_sandbox(int64_t memory_bytes);

}  // namespace hone
