#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "rpc/event_loop.h"
#include "rpc/ids.h"
#include "rpc/token.h"

/// Frames over ZeroMQ, authenticated and encrypted with CURVE keys that derive from the token.
/// Sending never blocks: a frame for a peer that is absent or far behind is dropped.
namespace hone::rpc {

inline constexpr int default_port = 7463;

/// A peer that sends a longer frame is disconnected.
inline constexpr size_t most_frame_bytes = size_t{8} << 20;

/// Where a tracker is.
struct Address {
  std::string endpoint;  ///< ZeroMQ's.
  std::string text;      ///< For people.

  /// "HOST:PORT", "HOST" or "[IPv6]:PORT". Throws `InputError`.
  static Address parse(const std::string& text);
  /// A new address within this host, which takes neither a port nor a file.
  static Address local();
};

Peer random_peer();

/// A tracker's socket. A loop may have only one.
class Listener {
 public:
  struct Handlers {
    std::function<void(Peer, std::string_view frame)> on_frame;
    std::function<void()> on_refusal;  ///< Someone failed the handshake.
  };

  /// Throws `InputError` if it cannot listen there.
  Listener(EventLoop& loop, const Address& address, const Token& token, Handlers handlers);
  ~Listener();

  /// With the port that the system chose, if 0 was asked for.
  const Address& address() const;
  void send(Peer peer, std::string_view frame);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// A socket that keeps trying to reach a tracker.
class Dialer {
 public:
  enum class Event : uint8_t { connected, handshake_failed };
  struct Handlers {
    std::function<void(std::string_view frame)> on_frame;
    std::function<void(Event)> on_event;
  };

  Dialer(EventLoop& loop, const Address& address, const Token& token, Peer self, Handlers handlers);
  /// The loop's destructor waits a moment for frames that are still on their way.
  ~Dialer();

  void send(std::string_view frame);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Connects once, and calls `on_greeting` if whatever listens there speaks. A tracker does so
/// before it judges a token, whereas a tunnel with nothing behind it accepts and hangs up in
/// silence.
class Probe {
 public:
  Probe(EventLoop& loop, const Address& address, std::function<void()> on_greeting);
  ~Probe();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::rpc
