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

/// The name of a dialer's connections at the tracker. Whoever knows it can take their place, so it
/// stays a secret between the two, and others see only a `Peer`.
enum class Route : uint64_t {};

Route random_route();
/// It cannot be reversed, and the holder of another token or credential cannot arrive at it.
Peer peer_of(const Token& token, Route route);

/// Where a frame came from. The views last for the call that it is passed to.
struct Caller {
  Peer peer = 0;
  std::string_view address;     ///< Without a port.
  std::string_view public_key;  ///< Of its credential, in hexadecimal; empty if it has the token.
};

/// A tracker's socket. A loop may have only one.
class Listener {
 public:
  struct Handlers {
    std::function<void(const Caller&, std::string_view frame)> on_frame;
    std::function<void()> on_refusal;  ///< Someone failed the handshake.
    /// Whether a credential may connect. Its connection stays open if that changes.
    std::function<bool(std::string_view public_key)> admits;
  };

  /// `token` is the fleet's secret. Throws `InputError` if it cannot listen there.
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
  enum class Event : uint8_t {
    connected,
    handshake_failed,
    denied,  ///< The tracker is the right one, but does not know this credential.
  };
  struct Handlers {
    std::function<void(std::string_view frame)> on_frame;
    std::function<void(Event)> on_event;
  };

  Dialer(EventLoop& loop, const Address& address, const Token& token, Route route,
         Handlers handlers);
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
