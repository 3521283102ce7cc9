#pragma once

#include <algorithm>
#include <array>
#include <string_view>

/// The names by which the text language writes the nodes that are not calls of its own kernels and
/// functions. Programs cannot define them.
namespace hone::builtin {

inline constexpr std::string_view constant = "constant";
inline constexpr std::string_view reshaped = "reshaped";
inline constexpr std::string_view require = "require";
inline constexpr std::string_view bind = "bind";
inline constexpr std::string_view host = "host";
inline constexpr std::string_view host_fill = "host_fill";
inline constexpr std::string_view debug = "debug";
inline constexpr std::string_view host_sort = "host_sort";
inline constexpr std::string_view host_suppress = "host_suppress";

inline constexpr std::array all = {constant,  reshaped, require,   bind,         host,
                                   host_fill, debug,    host_sort, host_suppress};

inline bool is_reserved(std::string_view name) { return std::ranges::count(all, name) != 0; }

}  // namespace hone::builtin
