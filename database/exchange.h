#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "database/database.h"

/// Moving results between databases. Bringing the same results in twice changes nothing, and the
/// order in which they come does not matter. They are stored a few at a time, so that other writers
/// get their turns.
namespace hone {

/// Writes everything as JSON Lines, from one consistent state.
void export_lines(const Database& database, std::ostream& lines);

/// Checks all of the lines before it stores any. A bad line or a truncated export is an
/// `InputError` with `source` and the line's number. Returns how many measurements were new.
int64_t import_lines(Database& database, std::istream& lines, const std::string& source);

/// Returns how many measurements were new.
int64_t merge(Database& database, const Database& other);

/// A fact, or some measurements of a task; see parts.h.
struct Excerpt {
  std::string part;
  std::vector<int64_t> rows;  ///< Ascending.
  std::string name;           ///< To give the task, unless it is empty.
};

struct Page {
  std::string lines;      ///< For `import_lines`.
  int64_t rows_left = 0;  ///< How many of the last rows did not fit.
};

/// Ends the page once it has `bytes`.
Page export_excerpt(const Database& database, const Excerpt& excerpt, size_t bytes);

}  // namespace hone
