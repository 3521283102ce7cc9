#pragma once

#include <filesystem>
#include <vector>

namespace hone::replay {

/// Replays searches on a problem of parameters whose every setting has been timed. The file is
/// JSON: `parameters` as a task stores them, and `times` by each allowed setting's text, with null
/// for one that fails. The search starts at `first`. For each seed, it gives the trials to come
/// within 3% of the best, or `most`.
std::vector<int> trials_on_table(const std::filesystem::path& file, int seeds, int most);

}  // namespace hone::replay
