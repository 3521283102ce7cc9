#pragma once

#include "cli/json.h"
#include "session/problems/source/settings.h"

namespace hone::cli {

/// A value that is spelled as a number becomes one.
inline Json setting_json(const source::Setting& setting) {
  Json json = Json::object();
  for (const auto& [name, value] : setting) {
    const Json number = Json::parse(value, nullptr, /*allow_exceptions=*/false);
    json[name] = number.is_number() ? number : Json(value);
  }
  return json;
}

}  // namespace hone::cli
