#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/problems/source/problem_file.h"

/// The user's own files that a source includes. They are found from its text, beside the file that
/// names them or in a folder of an `-I` flag, whatever conditions surround them.
namespace hone::source {

/// Without a byte-order mark or carriage returns.
std::string read_source(const std::filesystem::path& file);

/// Every file that some setting may compile or link, each once. The sources come first. A header
/// of the parameters is left out, since it has no effect on a trial.
std::vector<std::filesystem::path> files_of(const ProblemFile& problem);

/// The setting's macros and `source`, with those files in place of the lines that include them.
std::string whole_text(const ProblemFile& problem, const std::filesystem::path& source,
                       const Setting& setting);

}  // namespace hone::source
