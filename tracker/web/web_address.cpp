#include <charconv>

#include "runtime/base/error.h"
#include "tracker/web/http_server.h"

namespace hone::web {

WebAddress WebAddress::parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  const size_t port_start = colon == std::string::npos ? 0 : colon + 1;
  WebAddress address{port_start <= 1 ? "127.0.0.1" : text.substr(0, colon), -1};
  const bool has_brackets = address.host.starts_with('[') && address.host.ends_with(']');
  if (has_brackets) address.host = address.host.substr(1, address.host.size() - 2);
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data() + port_start, end, address.port).ptr != end || address.port < 0 ||
      address.port > 65535 || address.host.empty() ||
      address.host.find_first_of(has_brackets ? " /[]" : " /[]:") != std::string::npos) {
    throw InputError("--web takes PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080, and not \"{}\"",
                     text);
  }
  return address;
}

std::string WebAddress::text() const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + host + "]" : host, port);
}

}  // namespace hone::web
