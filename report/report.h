#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/remote/fleet_request.h"

namespace hone {

struct ReportOptions {
  std::filesystem::path database;   ///< Empty for the user's default one.
  FleetRequest fleet;               ///< With a key, its pool's roofline is measured too.
  std::vector<std::string> models;  ///< Their files, of which only the names count. Empty for all.
};

/// Writes the database's results as one HTML page. It measures the roofline of each target that is
/// this machine, which takes about a second. Returns how many models are shown. Throws
/// `InputError`.
size_t write_report(const std::filesystem::path& page, const ReportOptions& options);

}  // namespace hone
