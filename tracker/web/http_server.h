#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace hone::web {

/// Where a server listens.
struct WebAddress {
  std::string host;  ///< Without brackets.
  int port = 0;

  /// "HOST:PORT" or "[IPv6]:PORT". "PORT" and ":PORT" are on loopback. Throws `InputError`.
  static WebAddress parse(const std::string& text);
  std::string text() const;
};

struct Resource {
  std::string_view type;  ///< A literal.
  std::shared_ptr<const std::string> body;
};

/// Answers GET and HEAD, one request to a connection, on a thread of its own. Whatever clients do,
/// it holds a bounded number of connections, each for a bounded time and with a bounded request.
class HttpServer {
 public:
  /// Is called on that thread. Nothing is "404 Not Found".
  using Handler = std::function<std::optional<Resource>(std::string_view path)>;

  /// One more closes the oldest.
  static constexpr size_t most_connections = 64;
  static constexpr size_t most_request_bytes = 16 << 10;
  static constexpr std::chrono::seconds request_time{10};
  static constexpr std::chrono::seconds response_time{30};

  /// Throws `InputError` if it cannot listen there.
  HttpServer(const WebAddress& address, Handler handler);
  ~HttpServer();

  /// In numbers, and with the port that the system chose if 0 was asked for.
  WebAddress address() const;
  bool is_on_loopback() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::web
