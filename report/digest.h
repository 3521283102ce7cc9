#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/database.h"
#include "database/decisions.h"
#include "database/models.h"
#include "session/timing/roofline.h"

/// What a report says, apart from how it looks.
namespace hone {

/// What the trials of a problem say about one of its parameters.
struct ParameterEffect {
  struct Value {
    std::string text;
    int64_t trials = 0;
    int64_t failed = 0;
    std::optional<double>
        least_ratio;  ///< The fastest setting that has it, over the fastest of all.
  };

  std::string name;
  std::vector<Value> values;

  /// The greatest `least_ratio`: what the wrong value costs, however well the others are chosen.
  double spread() const;
};

struct TaskDigest {
  std::string name;
  std::string kernel;  ///< With its sizes, so equal text on two targets is the same work.
  double calls = 1;
  SourceText sources;
  std::string shapes;
  int64_t trials = 0;  ///< Timing a schedule again does not count.
  /// Its `seconds` are those that `hone tune` shows: of a call while the device is undisturbed.
  std::optional<Winner> best;
  double operations = 0;  ///< In one call, as `bytes` is. 0 if this version cannot read the kernel.
  double bytes = 0;
  bool reads_bytes = false;  ///< It has an 8-bit input, so the roof for integers may be its own.
  /// Only a user's problem has these. The one that matters most is first.
  std::optional<std::vector<ParameterEffect>> parameters;

  /// Over all of its calls; 0 without a `best`.
  double seconds() const { return best ? calls * best->seconds : 0; }
  double default_seconds() const { return best ? seconds() / best->ratio : 0; }
};

struct FailedTrial {
  std::string task;  ///< Its name.
  std::string record;
  std::string detail;
  std::string setting;  ///< Of a problem, on one line.
};

struct FailureDigest {
  int64_t count = 0;
  std::vector<FailedTrial> first;  ///< The first few.
};

struct Milestone {
  double tuning_seconds = 0;
  double model_seconds = 0;
};

struct Prediction {
  size_t task = 0;
  double measured_seconds = 0;
  double analytic_seconds = 0;
  double learned_seconds = 0;
};

/// One model on one target.
struct ModelDigest {
  std::string name;
  std::string file;  ///< The start of `name`.
  Target target;
  std::set<std::string> devices;
  std::vector<TaskDigest> tasks;  ///< The slowest first.
  std::vector<StoredModel::Timing> timings;
  int64_t trials = 0;
  std::map<Failure, FailureDigest> failures;
  /// The sum of the tasks' best confirmed times, from the defaults on, as results arrived. Pauses
  /// between runs do not count as tuning.
  std::vector<Milestone> progress;
  /// For a sample of each task's later trials. The cost model learns from the earlier ones.
  std::vector<Prediction> predictions;
  std::optional<Roofline> roofline;
  /// What `--max-error` measured on a model of this name. Only its first digest on a target has
  /// any.
  std::vector<StoredMixes> mixes;

  bool is_problem() const {
    return std::ranges::any_of(tasks,
                               [](const TaskDigest& task) { return task.parameters.has_value(); });
  }
  double seconds() const { return progress.back().model_seconds; }
  double default_seconds() const { return progress.front().model_seconds; }
};

/// Every model, in order of name, then for each target its tasks that no model has. With `files`,
/// only the models of those file names. No roofline is measured.
std::vector<ModelDigest> digest_models(const Database& database,
                                       const std::vector<std::string>& files);

}  // namespace hone
