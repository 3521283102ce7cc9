#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rpc/messages.h"

/// A frame is "HONE", the protocol's version as four bytes, lowest first, and a FlatBuffer. The
/// first eight bytes keep their meaning in every version.
namespace hone::rpc {

inline constexpr uint32_t protocol_version = 4;

/// Of this Hone, such as "0.2.0".
std::string program_version();

std::string encode(const Message& message);

/// Nothing if the frame is not Hone's.
std::optional<uint32_t> version_of(std::string_view frame);

/// Verifies the frame first. Throws `Error` if it is malformed or of another version.
Message decode(std::string_view frame);

// These two read a frame of any version.

/// The device that a runner's status describes, which is blank if it cannot be read. Nothing for
/// any other frame.
std::optional<Device> introduction_in(std::string_view frame);

/// Why a tracker turns the receiver away. Empty if the frame does not say.
std::string refusal_in(std::string_view frame);

/// What to do about a peer of another protocol than this tracker's. `version` may be empty.
std::string upgrade_advice(uint32_t protocol, const std::string& version);

}  // namespace hone::rpc
