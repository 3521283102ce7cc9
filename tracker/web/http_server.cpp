#include "tracker/web/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <sstream>
#include <thread>

#include "runtime/base/error.h"

namespace hone::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Request = http::request<http::empty_body>;

struct Reply {
  http::status status = http::status::ok;
  Resource resource;
};

Reply refusal(http::status status, const std::string& cause) {
  return {status, {"text/plain; charset=utf-8", std::make_shared<std::string>(cause + "\n")}};
}

std::string head_of(const Reply& reply) {
  http::response<http::empty_body> head(reply.status, 11);
  head.set(http::field::content_type, std::string(reply.resource.type));
  head.set(http::field::cache_control, "no-store");
  head.set(http::field::allow, "GET, HEAD");
  head.set("X-Content-Type-Options", "nosniff");
  head.set("Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
           "img-src data:; base-uri 'none'; form-action 'none'");
  head.content_length(reply.resource.body->size());
  head.keep_alive(false);
  return (std::ostringstream() << head.base()).str();
}

/// The Host header, less its port and brackets.
std::string host_of(const Request& request) {
  const std::string host(request[http::field::host]);
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                               : host.substr(0, host.find(':'));
}

/// One request and its reply. It lives for as long as it waits on its socket.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Responder = std::function<Reply(const Request&)>;

  Connection(tcp::socket socket, Responder respond)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), respond_(std::move(respond)) {
    parser_.header_limit(HttpServer::most_request_bytes);
  }

  void start() {
    close_after(HttpServer::request_time);
    http::async_read_header(
        socket_, buffer_, parser_,
        [self = shared_from_this()](const error_code& error, size_t) { self->answer(error); });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  void close_after(std::chrono::seconds time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](const error_code& error) {
      if (const auto self = weak.lock(); self && !error) self->close();
    });
  }

  void answer(const error_code& error) {
    if (!socket_.is_open() || error == http::error::end_of_stream) return;
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      reply_ = refusal(http::status::request_header_fields_too_large,
                       fmt::format("A request may have {} bytes.", HttpServer::most_request_bytes));
    } else if (error == http::error::body_limit) {
      reply_ = refusal(http::status::payload_too_large, "A request may have no body.");
    } else if (error) {
      reply_ = refusal(http::status::bad_request,
                       "This port speaks HTTP. Runners and commands dial the tracker's --listen.");
    } else {
      try {
        reply_ = respond_(parser_.get());
      } catch (const std::exception& failure) {  // The page must not end the tracker.
        reply_ = refusal(http::status::internal_server_error, failure.what());
      }
    }
    head_ = head_of(reply_);
    const std::string& body = *reply_.resource.body;
    const bool has_body = error || parser_.get().method() != http::verb::head;
    const std::array<asio::const_buffer, 2> parts{asio::buffer(head_),
                                                  asio::buffer(body, has_body ? body.size() : 0)};
    close_after(HttpServer::response_time);
    asio::async_write(socket_, parts, [self = shared_from_this()](const error_code&, size_t) {
      error_code ignored;
      self->socket_.shutdown(tcp::socket::shutdown_send, ignored);
      self->linger(4 * HttpServer::most_request_bytes);
    });
  }

  /// Closing with input unread would reset the connection, and the client might lose the reply.
  void linger(size_t most_bytes) {
    socket_.async_read_some(asio::buffer(unread_), [self = shared_from_this(), most_bytes](
                                                       const error_code& error, size_t bytes) {
      if (!error && bytes < most_bytes) self->linger(most_bytes - bytes);
    });
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  Responder respond_;
  boost::beast::flat_buffer buffer_{HttpServer::most_request_bytes};
  http::request_parser<http::empty_body> parser_;
  Reply reply_;
  std::string head_;
  std::array<char, 4096> unread_{};
};

}  // namespace

class HttpServer::State {
 public:
  State(const WebAddress& address, Handler handler)
      : given_host_(address.host), handler_(std::move(handler)) {
    try {
      const auto found = tcp::resolver(io_).resolve(address.host, std::to_string(address.port),
                                                    tcp::resolver::numeric_service);
      acceptor_ = tcp::acceptor(io_, found.begin()->endpoint());
      endpoint = acceptor_.local_endpoint();
    } catch (const boost::system::system_error& error) {
      throw InputError("cannot serve the status page on {}: {}", address.text(),
                       error.code().message());
    }
    accept();
    thread_ = std::jthread([this] { io_.run(); });
  }
  ~State() { io_.stop(); }

  tcp::endpoint endpoint;

 private:
  void accept() {
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      if (error) {  // Descriptors may have run out, and trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(100));
        return pause_.async_wait([this](const error_code&) { accept(); });
      }
      admit(std::move(socket));
      accept();
    });
  }

  /// The newcomer always gets in, so clients that dawdle cannot lock others out.
  void admit(tcp::socket socket) {
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    if (connections_.size() == most_connections) {
      connections_.front().lock()->close();
      connections_.pop_front();
    }
    const auto connection = std::make_shared<Connection>(
        std::move(socket), [this](const Request& request) { return respond(request); });
    connections_.push_back(connection);
    connection->start();
  }

  Reply respond(const Request& request) const {
    if (endpoint.address().is_loopback() && !is_own_name(host_of(request))) {
      return refusal(
          http::status::forbidden,
          "This page is on loopback, so the Host header must be localhost or 127.0.0.1.");
    }
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return refusal(http::status::method_not_allowed, "This page is read-only.");
    const std::string target(request.target());
    if (std::optional<Resource> resource = handler_(target.substr(0, target.find('?'))))
      return {.resource = std::move(*resource)};
    return refusal(http::status::not_found, "There is no such page. Try / or /metrics.");
  }

  /// A web site can point a name of its own at 127.0.0.1, and so read this through a browser.
  bool is_own_name(const std::string& host) const {
    error_code is_a_name;
    const asio::ip::address numeric = asio::ip::make_address(host, is_a_name);
    if (!is_a_name) return numeric.is_loopback();
    return boost::beast::iequals(host, "localhost") || boost::beast::iequals(host, given_host_);
  }

  std::string given_host_;
  Handler handler_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::deque<std::weak_ptr<Connection>> connections_;  ///< The oldest first.
  std::jthread thread_;
};

HttpServer::HttpServer(const WebAddress& address, Handler handler)
    : state_(std::make_unique<State>(address, std::move(handler))) {}
HttpServer::~HttpServer() = default;

WebAddress HttpServer::address() const {
  return {state_->endpoint.address().to_string(), state_->endpoint.port()};
}

bool HttpServer::is_on_loopback() const { return state_->endpoint.address().is_loopback(); }

}  // namespace hone::web
