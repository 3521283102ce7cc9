#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "session/base/text.h"

namespace hone::cli {

/// Rows of as many cells each. The first holds the headings.
using Table = std::vector<std::vector<std::string>>;

inline void print_table(Table table) {
  for (auto& row : table) std::ranges::transform(row, row.begin(), printable);
  std::vector<size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    for (size_t i = 0; i + 1 < row.size(); ++i) fmt::print("{:{}}", row[i], widths[i] + 2);
    fmt::print("{}\n", row.back());
  }
}

}  // namespace hone::cli
