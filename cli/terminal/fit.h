#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Fitting text to a terminal. The text must be `printable`.
namespace hone::cli {

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;

  static TerminalSize unlimited() { return {INT32_MAX, INT32_MAX}; }
};

/// At this moment. Nothing for a file, a pipe, or a terminal that cannot move its cursor.
std::optional<TerminalSize> terminal_size(std::FILE* stream);

/// It errs on the high side for scripts that it does not know.
size_t columns_of(std::string_view text);

/// As much of the start, or of the end, as fits.
std::string_view first_columns(std::string_view text, size_t columns);
std::string_view last_columns(std::string_view text, size_t columns);

/// Breaks lines after commas and before arrows where it can, but not within brackets.
std::vector<std::string> wrapped(std::string_view text, size_t columns);

}  // namespace hone::cli
