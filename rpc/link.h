#pragma once

#include <functional>
#include <optional>
#include <string>

#include "rpc/messages.h"
#include "rpc/notify.h"
#include "rpc/sockets.h"

namespace hone::rpc {

/// A client's or a runner's connection to its tracker. It dials again after a silent lease, since a
/// connection that a partition or a NAT has cut looks open.
///
/// It throws `InputError` out of the loop if the tracker speaks another version of the protocol,
/// turns this peer away, or refuses the token before it has ever answered.
class Link {
 public:
  struct Handlers {
    std::function<void(Message)> on_message;
    std::function<void()> on_connect;  ///< What was sent before may have been lost.
    Notify notify;                     ///< Of losing the tracker and finding it again.
  };

  Link(EventLoop& loop, Address address, Token token, Handlers handlers);

  /// As the tracker and the other peers know it.
  Peer self() const { return peer_of(token_, route_); }

  void send(const Message& message);
  /// Call it at each tick of the loop.
  void tick(Instant now);

  bool has_connected() const { return has_connected_; }
  /// Since the tracker last spoke, or since the start, leaving out time spent suspended.
  Clock::duration silence(Instant now) const { return now - heard_at_; }
  /// Why the tracker does not answer, as far as can be told.
  std::string absence() const;

 private:
  void dial(Instant now);
  void receive(std::string_view frame);
  void handle(Dialer::Event event);

  EventLoop* loop_;
  Address address_;
  Token token_;
  Route route_ = random_route();
  Handlers handlers_;
  std::optional<Dialer> dialer_;
  std::optional<Probe> probe_;  ///< Since the last failed handshake.
  bool was_greeted_ = false;    ///< By that probe.
  Duration lease_ = default_lease;
  Instant heard_at_ = Clock::now();
  Instant ticked_at_ = heard_at_;
  Instant dialled_at_;
  int refusals_ = 0;  ///< Failed handshakes in a row with a peer that was seen to be there.
  bool has_connected_ = false;
  bool is_lost_ = false;
};

}  // namespace hone::rpc
