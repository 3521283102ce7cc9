#pragma once

#include <string>

#include "database/records.h"
#include "session/model/model.h"

/// Tasks as the database knows them. Ratios are to a task's default schedule, so whatever changes
/// that is part of the task: its conditions.
namespace hone {

/// Some of "cold_constants", "no_winograd" and "tf32". The words are a stored format.
std::string conditions_of(const SpaceOptions& options);

/// Those of the kernel's options, and a word such as "failed_wgmma_f16" for each instruction that
/// it lacks.
std::string conditions_of(const Model& model, const ModelKernel& kernel);

StoredTask stored_task(const Model& model, const ModelTask& task);

/// The options of the space that the task was tuned in.
SpaceOptions space_options(const StoredTask& task);

/// Whether the task was tuned without an instruction that the kernel may use.
bool lacked_instruction(const StoredTask& task, const ModelKernel& kernel);

}  // namespace hone
