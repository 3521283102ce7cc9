#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "database/records.h"

namespace hone::replay {

/// The timed schedules of one kernel.
struct RecordedTask {
  std::string kind;  ///< Tasks of one kind differ only in their extents and circumstances.
  StoredTask key;
  /// Each schedule's time, as a multiple of one schedule's. A schedule is one line here.
  std::map<std::string, double> ratios;

  double best_ratio() const;
};

/// All are from one CPU, though not all on one number of threads.
using Recording = std::vector<RecordedTask>;

/// The file is JSON, and may be compressed by gzip. Throws `InputError`.
Recording read_recording(const std::filesystem::path& file);
void write_recording(const std::filesystem::path& file, const Recording& recording);

/// A schedule's text as a recording has it.
std::string in_one_line(const std::string& schedule);

}  // namespace hone::replay
