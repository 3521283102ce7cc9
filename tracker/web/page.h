#pragma once

#include <string_view>

/// The status page's files. They hold no data: the script fetches status.json every second, and
/// puts its strings into the page only as text.
namespace hone::web {

extern const std::string_view page_markup;
extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace hone::web
