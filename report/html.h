#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace hone::page {

/// Markup, as distinct from text.
struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

template <typename T>
auto to_markup(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return value.markup;
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    std::string escaped;
    for (const char c : std::string_view(value)) {
      const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
      escaped += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return escaped;
  } else {
    return value;
  }
}

/// Formats markup. Every string among the arguments is escaped, so text stays text.
template <size_t N, typename... Args>
Html html(const char (&format)[N], const Args&... args) {
  return {fmt::format(fmt::runtime(format), to_markup(args)...)};
}

}  // namespace hone::page
