#include "runtime/base/json.h"

#include <algorithm>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

using Json = nlohmann::json;

/// The library blames the bracket after such a comma, which is usually on the next line.
void refuse_trailing_comma(std::string_view text, const Json::parse_error& error) {
  const size_t culprit = error.byte - 1;
  if (culprit == 0 || culprit >= text.size() || (text[culprit] != '}' && text[culprit] != ']'))
    return;
  const size_t comma = text.find_last_not_of(" \t\r\n", culprit - 1);
  if (comma == std::string_view::npos || text[comma] != ',') return;
  const std::string_view before = text.substr(0, comma);
  throw InputError("parse error at line {}, column {}: JSON allows no comma before '{}'",
                   1 + std::ranges::count(before, '\n'), comma - before.rfind('\n'), text[culprit]);
}

/// The library quotes what it last read, which in a binary file is no text.
std::string printable(std::string_view message) {
  std::string text(message);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace

Json parse_json(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > limits::json_nesting)
        throw InputError("the JSON is nested more than {} deep", limits::json_nesting);
      return true;
    });
  } catch (const Json::parse_error& error) {
    refuse_trailing_comma(text, error);
    throw InputError("{}", printable(message_of(error)));
  } catch (const Json::exception& error) {
    throw InputError("{}", message_of(error));
  }
}

std::string_view message_of(const Json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(text.find("] ") + 2);
}

}  // namespace hone
