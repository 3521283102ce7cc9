#pragma once

#include <thread>

#include "runners/runner.h"
#include "runners/trial/trial_runner.h"
#include "tracker/tracker.h"

namespace hone {

/// A tracker and a runner for this machine, within this process. They speak the same protocol as
/// any others, over a local socket and with a token that never leaves memory.
class EmbeddedFleet {
 public:
  /// Call it before starting any thread.
  EmbeddedFleet(const rpc::Device& device, TrialBuilder builder);
  ~EmbeddedFleet();

  const rpc::Address& address() const { return tracker_.address(); }
  const rpc::Token& token() const { return token_; }

 private:
  TrialRunner trials_;
  rpc::Token token_ = rpc::Token::random();
  rpc::EventLoop loop_;
  Tracker tracker_;
  Runner runner_;
  std::thread thread_;
};

}  // namespace hone
