#include "cli/terminal/fit.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace hone::cli {
namespace {

/// The columns of a character, which count at its first byte. Wide ones take three bytes or more.
size_t columns_at(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if (value < 0x80) return 1;
  return value < 0xc0 ? 0 : value < 0xe0 ? 1 : 2;
}

/// The place of the last space that is in no brackets and follows a comma, or else of any such
/// space. 0 if there is none.
size_t last_break(std::string_view text) {
  size_t after_comma = 0;
  size_t any = 0;
  int depth = 0;
  for (size_t i = 1; i < text.size(); ++i) {
    depth += static_cast<int>(text[i] == '[') - static_cast<int>(text[i] == ']');
    if (text[i] != ' ' || depth > 0) continue;
    any = i;
    if (text[i - 1] == ',' || text.substr(i).starts_with(" ->")) after_comma = i;
  }
  return 2 * after_comma > text.size() ? after_comma : any;
}

}  // namespace

std::optional<TerminalSize> terminal_size(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  if (isatty(fileno(stream)) != 1 || (kind != nullptr && std::string_view(kind) == "dumb"))
    return std::nullopt;
  winsize size{};
  ioctl(fileno(stream), TIOCGWINSZ, &size);
  if (size.ws_col == 0 || size.ws_row == 0) return TerminalSize();
  return TerminalSize{size.ws_col, size.ws_row};
}

size_t columns_of(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += columns_at(byte);
  return columns;
}

std::string_view first_columns(std::string_view text, size_t columns) {
  size_t end = 0;
  for (size_t used = 0; end < text.size(); ++end) {
    if ((used += columns_at(text[end])) > columns) break;
  }
  return text.substr(0, end);
}

std::string_view last_columns(std::string_view text, size_t columns) {
  for (size_t used = columns_of(text); used > columns || (used > 0 && columns_at(text[0]) == 0);) {
    used -= columns_at(text[0]);
    text.remove_prefix(1);
  }
  return columns_of(text) > 0 ? text : "";
}

std::vector<std::string> wrapped(std::string_view text, size_t columns) {
  std::vector<std::string> lines;
  while (columns_of(text) > columns) {
    const std::string_view fitting = first_columns(text, std::max<size_t>(columns, 2));
    const size_t space = last_break(fitting);
    lines.emplace_back(space > 0 ? fitting.substr(0, space) : fitting);
    text.remove_prefix(space > 0 ? space + 1 : fitting.size());
  }
  lines.emplace_back(text);
  return lines;
}

}  // namespace hone::cli
