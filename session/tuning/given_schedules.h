#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/model/model.h"

namespace hone {

/// A schedule that a user wrote or edited.
struct GivenSchedule {
  std::string kernel;  ///< Its name; may be empty if the model has only one.
  std::filesystem::path file;
};

/// The canonical text of the schedule that was given for each task; empty where there is none.
/// Throws `InputError` for one that is illegal, or names no kernel.
std::vector<std::string> read_given(const Model& model, const std::vector<ModelTask>& tasks,
                                    const std::vector<GivenSchedule>& schedules);

}  // namespace hone
