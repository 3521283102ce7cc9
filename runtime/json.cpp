#include "runtime/json.h"

#include "runtime/error.h"
#include "runtime/limits.h"

namespace hone {

using Json = nlohmann::json;

Json parse_json(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > limits::json_nesting)
        throw InputError("the JSON is nested more than {} deep", limits::json_nesting);
      return true;
    });
  } catch (const Json::exception& error) {
    throw InputError("{}", message_of(error));
  }
}

std::string_view message_of(const Json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(text.find("] ") + 2);
}

}  // namespace hone
