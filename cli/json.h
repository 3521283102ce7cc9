#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace hone::cli {

using Json = nlohmann::ordered_json;

/// Names that are not valid UTF-8 get replacement characters.
inline void print_json(const Json& document) {
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace hone::cli
