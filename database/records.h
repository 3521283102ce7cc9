#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/measurement.h"
#include "runtime/target/target.h"

namespace hone {

/// A kernel with its extents on a target.
struct StoredTask {
  std::string name;       ///< For people. It is no part of the key.
  std::string kernel;     ///< Canonical text.
  std::string structure;  ///< Text that neighbouring shapes share. Only its hash is stored.
  std::map<std::string, int64_t> sizes;  ///< Of the kernel's symbolic sizes, by canonical name.
  /// Only its identity is part of the key. A stored task has one of the targets that it was tuned
  /// on.
  Target target;
  /// Words for what else changes its default schedule or its timings, and so its ratios.
  std::string conditions;
};

/// One measurement of one schedule.
struct StoredTrial {
  std::string schedule;
  Measurement measurement;
  int generator = 0;  ///< The version of the code generator.
  std::string device;
  bool is_default = false;  ///< Whether this is the schedule that the ratios refer to.

  bool operator==(const StoredTrial&) const = default;
};

/// Both are hashes of the content, so every database names the same thing alike.
std::string task_key(const StoredTask& task);
std::string record_id(const std::string& task_key, const std::string& schedule);

/// Whether the task would have the same key on `target`, so that its ratios hold there too.
bool counts_for(const StoredTask& task, const Target& target);

/// The name of the verdict on a model. `kernels` is a text that identifies the model.
std::string verdict_key(const Target& target, const std::string& kernels);

/// A schedule that was confirmed and is not barred.
struct Winner {
  std::string record;  ///< Its id.
  std::string schedule;
  int generator = 0;  ///< That it was measured under.
  double ratio = 1;   ///< The median over its confirmed measurements, as `seconds` is.
  double seconds = 0;
};

/// What timing a whole model showed about one record of one of its tasks.
struct Check {
  std::string task;    ///< Its key.
  std::string model;   ///< Its `verdict_key`.
  std::string record;  ///< Its id.
  bool passed = false;
};

struct TaskSummary {
  std::string key;
  StoredTask task;  ///< Without `structure`.
  int64_t records = 0;
  std::optional<Winner> best;
};

/// A schedule of a task, and all that was measured of it.
struct Record {
  std::string id;
  StoredTask task;  ///< Without `structure`.
  std::vector<StoredTrial> trials;
};

}  // namespace hone
