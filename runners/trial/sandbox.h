#pragma once

namespace hone {

/// Limits this process for good, before it runs generated code: bounded memory, no core files, and
/// first in line when the system runs out of memory. Where the kernel has seccomp it also cannot
/// open a socket, write or remove a file, start a program or signal another process. It keeps the
/// descriptors that it has. Call it before starting threads.
void enter_sandbox();

}  // namespace hone
