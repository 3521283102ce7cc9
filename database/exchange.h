#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>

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

/// A database falls into parts: one for each task, and one for its pools and verdicts. Two
/// databases hold the same part if they give it the same fingerprint, so they can find what the
/// other lacks with no memory of earlier meetings.
using Fingerprints = std::map<std::string, int64_t>;

Fingerprints fingerprints(const Database& database);

struct Page {
  std::string lines;  ///< For `import_lines`.
  int64_t next = 0;   ///< Where the next page starts; 0 after the last.
};

/// About `bytes` of a part, from `start` on. The first page starts at 0.
Page export_part(const Database& database, const std::string& part, int64_t start, size_t bytes);

}  // namespace hone
