#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace hone {

/// For text that Hone did not just write. Throws `InputError` for what is no JSON, or is nested too
/// deeply to be copied and printed.
nlohmann::json parse_json(std::string_view text);

/// What the error says, less the library's code for it.
std::string_view message_of(const nlohmann::json::exception& error);

}  // namespace hone
