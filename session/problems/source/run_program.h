#pragma once

#include <chrono>
#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

namespace hone::source {

struct ProgramResult {
  bool succeeded = false;
  std::string output;  ///< The start of what it wrote to either stream.
};

/// Runs a program from `PATH` in `folder`, with no shell. Throws `InputError` if it cannot start or
/// outlasts `limit`, and `BuildInterrupted` once `stop` is requested. Its own children end with it.
ProgramResult run_program(std::vector<std::string> words, const std::filesystem::path& folder,
                          std::chrono::seconds limit, const std::stop_token& stop);

}  // namespace hone::source
