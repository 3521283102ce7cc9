#pragma once

#include <optional>

#include "rpc/link.h"
#include "tracker/archive.h"
#include "tracker/broker.h"
#include "tracker/grants.h"

namespace hone {

/// A `Broker` on a socket, serving for as long as the loop runs.
class Tracker {
 public:
  /// Without a database it files nothing, and forgets its devices when it ends. `log` may be called
  /// from any thread. Throws `InputError` if it cannot listen.
  Tracker(rpc::EventLoop& loop, const rpc::Address& address, const rpc::Token& token,
          rpc::Duration lease, std::optional<Database> database, rpc::Notify log,
          Grants grants = {});
  ~Tracker();

  const rpc::Address& address() const { return listener_.address(); }
  /// Call it on the loop's thread.
  FleetStatus status() const;

 private:
  void receive(const rpc::Caller& caller, std::string_view frame);
  void meet_other_version(rpc::Peer from, std::string_view frame, const Origin& origin,
                          const rpc::Grant* grant);
  void turn_away(rpc::Peer peer, const Origin& origin, const std::string& reason);
  void consult_grants(rpc::Peer from, const rpc::Query& query);
  void consult_archive(rpc::Peer from, rpc::Query query);
  /// Sends a message of the broker's.
  void pass_on(rpc::Peer to, const rpc::Message& message);
  void send(rpc::Peer to, const rpc::Message& message);
  void save_devices();
  /// Logs at most once a minute, since a peer that is refused keeps trying.
  void complain(const std::string& text);

  rpc::EventLoop* loop_;
  rpc::Notify log_;
  std::optional<rpc::Instant> complained_at_;
  int64_t refusals_ = 0;
  Grants grants_;
  rpc::Listener listener_;
  Broker broker_;
  std::vector<SavedDevice> saved_devices_;
  rpc::Instant saved_at_;
  bool is_taking_order_ = false;  ///< Whether the latest message drains or resumes a device.
  std::optional<Archive> archive_;
};

}  // namespace hone
