#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace hone {

/// XXH3's 128-bit hash, which is the same on every machine and in every release. It tells contents
/// apart and detects damage, but does not resist forgery.
struct ContentHash {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const ContentHash&) const = default;
};

ContentHash content_hash(std::string_view bytes);

/// 32 lower-case hexadecimal digits.
std::string to_string(const ContentHash& hash);

/// The first digits of a hash, by which people tell tasks and records apart.
inline std::string abbreviated(const std::string& digits) { return digits.substr(0, 12); }

}  // namespace hone
