#include <charconv>
#include <random>

#include "rpc/sockets.h"
#include "runtime/base/error.h"

namespace hone::rpc {

Address Address::parse(const std::string& text) {
  const size_t host_end = text.starts_with('[') ? text.find(']') + 1 : text.find(':');
  const std::string host = text.substr(0, host_end);
  int port = default_port;
  bool is_valid = !host.empty() && host.find_first_of(" /;") == std::string::npos;
  if (is_valid && host_end < text.size()) {
    const char* end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + host_end + 1, end, port);
    is_valid =
        text[host_end] == ':' && error == std::errc() && rest == end && port >= 0 && port <= 65535;
  }
  if (!is_valid)
    throw InputError("\"{}\" is not an address such as lab.example:{}", text, default_port);
  const std::string complete = fmt::format("{}:{}", host, port);
  return {"tcp://" + complete, complete};
}

Address Address::local() {
  return {fmt::format("ipc://@hone-{:x}", static_cast<uint64_t>(random_route())), "this process"};
}

Route random_route() {
  std::random_device device;
  return Route{std::uniform_int_distribution<uint64_t>(1)(device)};
}

}  // namespace hone::rpc
