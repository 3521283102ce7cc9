#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "runners/trial/channel.h"
#include "runtime/base/error.h"

namespace hone {

/// No worker can ever be started again, so the process is of no more use as a runner.
class ForkServerLost : public Error {
 public:
  ForkServerLost() : Error("the process that starts workers was killed") {}
};

/// A small, single-threaded process that forks workers, one at a time. A threaded process cannot do
/// that safely: a lock held by another thread would stay held in the child.
///
/// The server ends when this object or this process does, however that happens, and its worker is
/// killed with it. Both ignore Ctrl-C, which is for this process to handle.
class ForkServer {
 public:
  using WorkerMain = std::function<void(Channel& parent)>;

  /// Call it before starting any thread.
  explicit ForkServer(const WorkerMain& worker_main);
  /// Runs `program`, which calls `serve_parent`, as the server. Threads do not matter to that.
  explicit ForkServer(const std::filesystem::path& program);
  ~ForkServer();

  [[noreturn]] static void serve_parent(const WorkerMain& worker_main);

  /// There must be no worker. Returns the channel to a new one.
  std::unique_ptr<Channel> start_worker();

  /// Kills the worker unless it has ended, and returns its status as `waitpid` gives it.
  int end_worker();

 private:
  pid_t server_ = -1;
  std::optional<Channel> channel_;
};

}  // namespace hone
