// The event loop and the sockets share a file, since each file that includes Asio is slow to build.
#include "rpc/sockets.h"

#include <netdb.h>
#include <sodium.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstring>
#include <unordered_map>
#include <utility>
#include <zmq.hpp>

#include "rpc/clock.h"
#include "runtime/base/error.h"

namespace hone::rpc {

namespace asio = boost::asio;

struct EventLoop::State {
  void tick() {
    timer.expires_after(Duration(100));
    timer.async_wait([this](const boost::system::error_code& error) {
      if (error) return;
      for (const Handler& handler : tick_handlers) handler();
      tick();
    });
  }

  zmq::context_t context{1, /*max_sockets=*/8192};
  asio::io_context io{1};
  asio::steady_timer timer{io};
  std::vector<Handler> tick_handlers;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) { state_->tick(); }
EventLoop::~EventLoop() = default;

void EventLoop::run() { state_->io.run(); }
void EventLoop::run_until(const std::stop_token& stop) {
  on_tick([this, stop] {
    if (stop.stop_requested()) state_->io.stop();
  });
  run();
}

void EventLoop::stop() { state_->io.stop(); }
void EventLoop::post(Handler handler) { asio::post(state_->io, std::move(handler)); }
void EventLoop::on_tick(Handler handler) { state_->tick_handlers.push_back(std::move(handler)); }

namespace {

using Parts = std::vector<zmq::message_t>;

std::string routing_id(Route route) { return fmt::format("{:x}", static_cast<uint64_t>(route)); }

/// A signal interrupts even a call that does not wait. Giving up between two parts of a message
/// would join the rest of it to the next.
bool succeeds(const auto& call) {
  while (call() < 0) {
    if (zmq_errno() != EINTR) return false;
  }
  return true;
}

/// A ZeroMQ socket whose messages are handled on the loop. Handlers may not destroy it.
class Socket {
 public:
  Socket(EventLoop& loop, zmq::socket_type type, std::function<void(const Parts&)> handler)
      : socket_(loop.state().context, type),
        signal_(loop.state().io, socket_.get(zmq::sockopt::fd)),
        handler_(std::move(handler)) {
    socket_.set(zmq::sockopt::linger, 0);
    await_signal();
    look_soon();
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { signal_.release(); }

  zmq::socket_t* operator->() { return &socket_; }

  void send(std::initializer_list<std::string_view> parts) {
    size_t left = parts.size();
    for (const std::string_view part : parts) {
      const int flags = ZMQ_DONTWAIT | (--left > 0 ? ZMQ_SNDMORE : 0);
      if (!succeeds([&] { return zmq_send(socket_.handle(), part.data(), part.size(), flags); }))
        break;
    }
    look_soon();
  }

 private:
  // ZMQ_FD signals only changes, and sending may swallow one. So every signal and every send is
  // followed by reading until nothing is left.

  void await_signal() {
    signal_.async_wait(asio::posix::descriptor_base::wait_read,
                       [this, alive = std::weak_ptr(alive_)](const boost::system::error_code&) {
                         if (alive.expired()) return;
                         read_some();
                         await_signal();
                       });
  }

  void look_soon() {
    if (std::exchange(will_look_, true)) return;
    asio::post(signal_.get_executor(), [this, alive = std::weak_ptr(alive_)] {
      if (alive.expired()) return;
      will_look_ = false;
      read_some();
    });
  }

  /// Stops after a while, so that a flood cannot starve the timers.
  void read_some() {
    for (int count = 0; count < 256; ++count) {
      Parts parts;
      do {
        zmq_msg_t* part = parts.emplace_back().handle();
        if (!succeeds([&] { return zmq_msg_recv(part, socket_.handle(), ZMQ_DONTWAIT); })) return;
      } while (parts.back().more());
      handler_(parts);
    }
    look_soon();
  }

  zmq::socket_t socket_;
  asio::posix::stream_descriptor signal_;
  std::function<void(const Parts&)> handler_;
  std::shared_ptr<int> alive_ = std::make_shared<int>();
  bool will_look_ = false;
};

/// Tells of the outcomes of a socket's handshakes, which ZeroMQ shows nowhere else.
class Monitor {
 public:
  Monitor(EventLoop& loop, Socket& watched, std::function<void(Dialer::Event)> handler)
      : watched_(&watched),
        events_(loop, zmq::socket_type::pair, [handler = std::move(handler)](const Parts& parts) {
          uint16_t event = 0;
          std::memcpy(&event, parts[0].data(), sizeof event);
          if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return handler(Dialer::Event::connected);
          handler(event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? Dialer::Event::denied
                                                           : Dialer::Event::handshake_failed);
        }) {
    const std::string endpoint = "inproc://monitor-" + routing_id(random_route());
    constexpr int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                           ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    HONE_CHECK(zmq_socket_monitor(watched->handle(), endpoint.c_str(), events) == 0);
    // ZeroMQ's one I/O thread would block on a full monitor.
    events_->set(zmq::sockopt::rcvhwm, 0);
    events_->connect(endpoint);
  }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { zmq_socket_monitor((*watched_)->handle(), nullptr, 0); }

 private:
  Socket* watched_;
  Socket events_;
};

void configure(Socket& socket, const Address& address) {
  socket->set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(most_frame_bytes));
  socket->set(zmq::sockopt::sndhwm, 10'000);
  socket->set(zmq::sockopt::ipv6, address.endpoint.find('[') != std::string::npos);
}

Peer hash_route(std::string_view public_key, std::string_view id) {
  std::array<unsigned char, crypto_generichash_BYTES_MIN> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(id.data()),
                     id.size(), reinterpret_cast<const unsigned char*>(public_key.data()),
                     public_key.size());
  Peer peer = 0;
  for (size_t i = 0; i < sizeof peer; ++i) peer = peer << 8 | hash[i];
  return std::max<Peer>(peer, 1);
}

/// What ZeroMQ or the gate noted of the connection. A peer cannot replace it.
std::string_view property(const zmq::message_t& part, const char* name) {
  const char* value = zmq_msg_gets(part.handle(), name);
  return value == nullptr ? "" : value;
}

/// ZeroMQ binds only to numeric addresses and the names of interfaces.
std::string numeric_endpoint(const Address& address) {
  if (!address.endpoint.starts_with("tcp://")) return address.endpoint;
  const size_t colon = address.text.rfind(':');
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.text.substr(0, colon).c_str(), nullptr, &hints, &found) != 0)
    return address.endpoint;
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  freeaddrinfo(found);
  return fmt::format("tcp://{}{}", host.data(), address.text.substr(colon));
}

}  // namespace

Peer peer_of(const Token& token, Route route) {
  return hash_route(to_hex(token.own_keys().open), routing_id(route));
}

class Listener::State {
 public:
  State(EventLoop& loop, const Address& wanted, const Token& token, Handlers handlers)
      : handlers_(std::move(handlers)),
        member_key_(to_hex(token.own_keys().open)),
        gate_(loop, zmq::socket_type::rep, [this](const Parts& parts) { admit(parts); }),
        router_(loop, zmq::socket_type::router, [this](const Parts& parts) { receive(parts); }),
        monitor_(loop, router_,
                 [this](Dialer::Event event) {
                   if (event != Dialer::Event::connected) handlers_.on_refusal();
                 }),
        address_(wanted) {
    gate_->bind("inproc://zeromq.zap.01");
    configure(router_, wanted);
    router_->set(zmq::sockopt::curve_server, true);
    // ZeroMQ promises to ask the gate only for a socket that has a domain.
    router_->set(zmq::sockopt::zap_domain, "hone");
    router_->set(zmq::sockopt::curve_secretkey, token.tracker_keys().secret);
    router_->set(zmq::sockopt::router_handover, true);
    router_->set(zmq::sockopt::tcp_keepalive, 1);
    router_->set(zmq::sockopt::backlog, 1024);
    try {
      router_->bind(wanted.text.starts_with('*') ? wanted.endpoint : numeric_endpoint(wanted));
    } catch (const zmq::error_t& error) {
      throw InputError("cannot listen on {}: {}", wanted.text, error.what());
    }
    const std::string bound = router_->get(zmq::sockopt::last_endpoint);
    if (bound.starts_with("tcp://")) address_ = Address::parse(bound.substr(bound.rfind('/') + 1));
  }

  const Address& address() const { return address_; }
  void send(Peer peer, std::string_view frame) {
    if (const auto way = ways_.find(peer); way != ways_.end())
      router_.send({way->second.routing_id, frame});
  }

 private:
  struct Way {
    std::string routing_id;
    Instant used_at;
  };

  /// Without this, CURVE would admit any key. The parts are those of ZeroMQ's RFC 27.
  void admit(const Parts& parts) {
    const bool is_curve = parts.size() == 7 && parts[5].to_string_view() == "CURVE";
    const std::string key = is_curve ? to_hex(parts[6].to_string_view()) : "";
    const bool is_known = is_curve && (key == member_key_ || handlers_.admits(key));
    // The key comes back with each of the connection's messages, as its "User-Id".
    gate_.send({"1.0", parts.at(1).to_string_view(), is_known ? "200" : "400", "", key, ""});
  }

  void receive(const Parts& parts) {
    if (parts.size() != 2) return;
    const std::string_view id = parts[0].to_string_view();
    const std::string_view key = property(parts[1], "User-Id");
    if (key.empty()) return;
    Caller caller{hash_route(key, id), property(parts[1], "Peer-Address"),
                  key == member_key_ ? "" : key};
    // That is how an IPv6 socket shows an IPv4 address.
    if (caller.address.starts_with("::ffff:")) caller.address.remove_prefix(7);
    remember(caller.peer, id);
    handlers_.on_frame(caller, parts[1].to_string_view());
  }

  /// A peer that is there speaks every second, so older ways lead nowhere.
  void remember(Peer peer, std::string_view id) {
    constexpr std::chrono::minutes memory{5};
    const Instant now = Clock::now();
    Way& way = ways_[peer];
    way.routing_id = id;
    way.used_at = now;
    if (now - swept_at_ < 2 * memory) return;
    swept_at_ = now;
    std::erase_if(ways_, [&](const auto& each) { return now - each.second.used_at > memory; });
  }

  Handlers handlers_;
  std::string member_key_;
  std::unordered_map<Peer, Way> ways_;
  Instant swept_at_ = Clock::now();
  Socket gate_;
  Socket router_;
  Monitor monitor_;
  Address address_;
};

Listener::Listener(EventLoop& loop, const Address& address, const Token& token, Handlers handlers)
    : state_(std::make_unique<State>(loop, address, token, std::move(handlers))) {}
Listener::~Listener() = default;

const Address& Listener::address() const { return state_->address(); }
void Listener::send(Peer peer, std::string_view frame) { state_->send(peer, frame); }

class Dialer::State {
 public:
  State(EventLoop& loop, const Address& address, const Token& token, Route route, Handlers handlers)
      : handlers_(std::move(handlers)),
        dealer_(loop, zmq::socket_type::dealer,
                [this](const Parts& parts) { handlers_.on_frame(parts[0].to_string_view()); }),
        monitor_(loop, dealer_, [this](Event event) {
          // Asking lets the socket learn of its new connection, which sending may put off.
          std::ignore = dealer_->get(zmq::sockopt::events);
          handlers_.on_event(event);
        }) {
    const KeyPair member = token.own_keys();
    configure(dealer_, address);
    dealer_->set(zmq::sockopt::curve_serverkey, token.tracker_keys().open);
    dealer_->set(zmq::sockopt::curve_publickey, member.open);
    dealer_->set(zmq::sockopt::curve_secretkey, member.secret);
    dealer_->set(zmq::sockopt::routing_id, routing_id(route));
    dealer_->set(zmq::sockopt::immediate, true);
    dealer_->set(zmq::sockopt::linger, 200);
    dealer_->set(zmq::sockopt::reconnect_ivl_max, 1000);
    dealer_->set(zmq::sockopt::connect_timeout, 3000);
    try {
      dealer_->connect(address.endpoint);
    } catch (const zmq::error_t& error) {
      throw InputError("cannot connect to {}: {}", address.text, error.what());
    }
  }

  void send(std::string_view frame) { dealer_.send({frame}); }

 private:
  Handlers handlers_;
  Socket dealer_;
  Monitor monitor_;
};

Dialer::Dialer(EventLoop& loop, const Address& address, const Token& token, Route route,
               Handlers handlers)
    : state_(std::make_unique<State>(loop, address, token, route, std::move(handlers))) {}
Dialer::~Dialer() = default;

void Dialer::send(std::string_view frame) { state_->send(frame); }

class Probe::State {
 public:
  State(EventLoop& loop, const Address& address, std::function<void()> on_greeting)
      : stream_(loop, zmq::socket_type::stream,
                [on_greeting = std::move(on_greeting)](const Parts& parts) {
                  if (!parts.back().empty()) on_greeting();  // Empty ones mark the two ends.
                }) {
    configure(stream_, address);
    stream_->set(zmq::sockopt::reconnect_ivl, -1);
    stream_->connect(address.endpoint);
  }

 private:
  Socket stream_;
};

Probe::Probe(EventLoop& loop, const Address& address, std::function<void()> on_greeting)
    : state_(std::make_unique<State>(loop, address, std::move(on_greeting))) {}
Probe::~Probe() = default;

}  // namespace hone::rpc
