#include "runners/runner_slot.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "runtime/base/hash.h"

namespace hone {

// A slot is the abstract name of a socket that never listens. It needs no folder, and the kernel
// frees it however the runner ends.
RunnerSlot::RunnerSlot(const std::string& tracker, const rpc::Device& device,
                       const std::string& processor)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  for (int slot = 0;; ++slot) {
    const std::string flags =
        fmt::format("{} {} {} {} {}", device.name, device.key, device.cores, processor, slot);
    instance_ = content_hash(flags).low;
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format_to(&address.sun_path[1], "hone-runner-{}",
                   to_string(content_hash(tracker + flags)));
    const int result =
        bind(socket_.number(), reinterpret_cast<sockaddr*>(&address), sizeof address);
    if (result == 0 || errno != EADDRINUSE) return;
  }
}

}  // namespace hone
