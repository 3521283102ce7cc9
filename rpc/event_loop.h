#pragma once

#include <functional>
#include <memory>
#include <stop_token>

namespace hone::rpc {

/// Runs handlers one at a time, on the thread that calls `run`. It starts ZeroMQ's threads, so fork
/// first. Destroy its sockets before it.
class EventLoop {
 public:
  using Handler = std::function<void()>;

  EventLoop();
  ~EventLoop();

  /// Returns after `stop`, or throws what a handler threw.
  void run();

  /// Polls `stop`, so a signal handler may request it.
  void run_until(const std::stop_token& stop);

  // These two may be called from any thread.
  void stop();
  void post(Handler handler);

  /// Calls `handler` several times a second, which is often enough for any heartbeat.
  void on_tick(Handler handler);

  struct State;
  /// For sockets.
  State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace hone::rpc
