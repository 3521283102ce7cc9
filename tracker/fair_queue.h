#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "rpc/clock.h"
#include "rpc/ids.h"

namespace hone {

/// The jobs that wait for one pool. The highest priority goes first. Among equals it is the turn of
/// the client that holds the fewest devices, then of the one that has used the least device time.
/// A client's own jobs go in order, so one that is put back goes before the rest.
class FairQueue {
 public:
  void push(const rpc::JobId& job, int priority);
  void erase(const rpc::JobId& job, int priority);

  /// The next of the jobs that `suits` accepts. It stays in the queue.
  std::optional<rpc::JobId> next(const std::function<bool(const rpc::JobId&)>& suits) const;

  void begin_use(rpc::Peer client);
  void end_use(rpc::Peer client, rpc::Clock::duration time);
  /// The client must have no job here, and no device.
  void forget(rpc::Peer client) { shares_.erase(client); }

  size_t size() const { return size_; }
  bool has_clients() const { return !shares_.empty(); }
  std::vector<rpc::JobId> jobs() const;

 private:
  struct Share {
    std::set<std::pair<int64_t, uint64_t>> waiting;  ///< Negated priorities, and numbers.
    int devices = 0;
    rpc::Clock::duration used{};
  };

  std::map<rpc::Peer, Share> shares_;
  /// What the client served last had used. Others start no lower, so idling saves nothing up.
  rpc::Clock::duration floor_{};
  size_t size_ = 0;
};

}  // namespace hone
