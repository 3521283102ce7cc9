#include "session/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace hone {
namespace {

/// The bytes of the first character, or 0 if it is not valid or not fit to print.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  const auto is_within = [&](char32_t low, char32_t high) { return code >= low && code <= high; };
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};  // C1 controls end at 0x9f.
  const bool is_valid = is_within(least[length - 2], 0x10ffff) && !is_within(0xd800, 0xdfff);
  return is_valid && !is_within(0x2028, 0x202e) && !is_within(0x2066, 0x2069) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    result += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string figure(double value) {
  const int magnitude = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 2;
  return fmt::format("{:.{}f}", value, std::max(0, 2 - magnitude));
}

}  // namespace hone
