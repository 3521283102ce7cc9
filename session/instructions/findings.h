#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "runtime/target/target.h"

namespace hone {

/// What checks have shown of the matrix instructions of one model of device, under one driver and
/// one `generator_version`. They are a file in the user's data folder, since compiling must work
/// with no tuning database. A file that cannot be read holds nothing.
struct Findings {
  static Findings recall(const Target& target);

  /// Adds to the file, and keeps what other processes have put there. Throws `Error`.
  static void remember(const Target& target, const std::string& instruction,
                       const std::string& problem);

  std::filesystem::path file;
  /// For each instruction that has been checked, what went wrong; empty if it passed.
  std::map<std::string, std::string> problems;
};

}  // namespace hone
