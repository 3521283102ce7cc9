#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "rpc/messages.h"

/// What a peer may say, as far as that depends on nothing but the message. The broker checks that
/// a board speaks only of the job that it holds.
namespace hone {

/// Of a device's name, and of a pool's key.
inline constexpr size_t most_name_bytes = 255;

inline constexpr std::string_view revoked_reason =
    "its credential is revoked; make another with `hone credential add`";

// Both give the reason for turning the sender away, with the way out. `grant` is null for a holder
// of the token.

std::optional<std::string> objection_to(const rpc::Device& device, const rpc::Grant* grant);
std::optional<std::string> objection_to(const rpc::Message& message, const rpc::Grant* grant);

/// With U+FFFD in place of each stray byte.
std::string valid_utf8(const std::string& text);

}  // namespace hone
