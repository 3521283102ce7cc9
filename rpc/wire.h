#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rpc/messages.h"

/// A frame is "HONE", the protocol's version as four bytes, lowest first, and a FlatBuffer. The
/// first eight bytes keep their meaning in every version.
namespace hone::rpc {

inline constexpr uint32_t protocol_version = 3;

std::string encode(const Message& message);

/// Nothing if the frame is not Hone's.
std::optional<uint32_t> version_of(std::string_view frame);

/// Verifies the frame first. Throws `Error` if it is malformed or of another version.
Message decode(std::string_view frame);

}  // namespace hone::rpc
