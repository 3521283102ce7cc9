#include "report/digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/text.h"
#include "database/upkeep.h"
#include "report/parameter_effects.h"
#include "runtime/target/identity.h"
#include "session/model/kernel_text.h"
#include "session/model/stored_task.h"
#include "session/problems/kinds.h"
#include "session/problems/source/source_problem.h"
#include "session/timing/profile.h"
#include "tuner/cost_model.h"
#include "tuner/standings.h"

namespace hone {
namespace {

/// A longer wait for the next result, in seconds, lies between two runs.
constexpr double longest_gap = 30;
constexpr size_t failures_to_list = 10;
constexpr size_t predicted_trials = 1200;

/// From that moment, the task's best confirmed time is `seconds`. 0 for no change.
struct Arrival {
  double time = 0;
  size_t task = 0;
  double seconds = 0;
};

/// Replays the trials for the tuner, so that the page gives the very times that it showed.
double undisturbed_seconds(const Winner& best, const std::vector<DatedTrial>& trials) {
  tuner::Standings standings;
  for (const auto& [trial, time] : trials) {
    if (trial.generator == best.generator) standings.record(trial.schedule, trial.measurement);
  }
  return standings.leader_seconds().value_or(best.seconds);
}

/// Ranks as the database does, so that the last time is that of the best record.
std::vector<Arrival> arrivals_of(const std::vector<DatedTrial>& trials, const TaskDigest& task,
                                 size_t index) {
  std::set<std::string> wrong;
  for (const auto& [trial, time] : trials) {
    if (trial.measurement.failure == Failure::wrong_result) wrong.insert(trial.schedule);
  }
  std::vector<Arrival> arrivals;
  std::map<std::string, std::vector<double>> confirmed;
  for (const auto& [trial, time] : trials) {
    Arrival& arrival = arrivals.emplace_back(Arrival{time, index});
    if (!task.best || trial.generator != task.best->generator || !trial.measurement.confirmed ||
        wrong.contains(trial.schedule)) {
      continue;
    }
    confirmed[trial.schedule].push_back(trial.measurement.ratio);
    double lowest = INFINITY;
    for (const auto& [schedule, ratios] : confirmed) lowest = std::min(lowest, median(ratios));
    arrival.seconds = task.default_seconds() * lowest;
  }
  return arrivals;
}

std::vector<Milestone> progress_of(const std::vector<TaskDigest>& tasks,
                                   std::vector<Arrival> arrivals) {
  std::vector<double> seconds;
  Milestone now;
  for (const TaskDigest& task : tasks) {
    now.model_seconds += seconds.emplace_back(task.default_seconds());
  }
  std::vector<Milestone> progress{now};
  std::ranges::stable_sort(arrivals, {}, &Arrival::time);
  for (size_t i = 0; i < arrivals.size(); ++i) {
    const auto [time, task, new_seconds] = arrivals[i];
    const double gap = i == 0 ? 0 : time - arrivals[i - 1].time;
    if (gap < longest_gap) now.tuning_seconds += gap;
    if (new_seconds == 0 || new_seconds == seconds[task]) continue;
    now.model_seconds += new_seconds - std::exchange(seconds[task], new_seconds);
    progress.push_back(now);
  }
  progress.push_back(now);
  return progress;
}

/// Holds trials back from the cost model, to show how well it predicts what it has not seen.
class Predictor {
 public:
  /// Takes about `count` of the trials. Throws `InputError` for an illegal schedule.
  void add_task(size_t index, const TaskDigest& task, const tuner::Problem& problem,
                const std::vector<DatedTrial>& trials, size_t count) {
    std::vector<tuner::Observation> seen;
    for (size_t i = 0; i < trials.size(); i += 1 + trials.size() / count) {
      const StoredTrial& trial = trials[i].trial;
      if (trial.generator == generator_version && trial.measurement.failure == Failure::none &&
          trial.measurement.ratio > 0) {
        seen.push_back({problem.estimate_candidate(trial.schedule), trial.measurement.ratio});
      }
    }
    if (seen.size() < 2) return;
    const auto middle = seen.begin() + std::ssize(seen) / 2;
    prior_ = problem.prior();
    earlier_.emplace_back(seen.begin(), middle);
    later_.push_back({index, task.best->seconds / task.best->ratio, {middle, seen.end()}});
  }

  std::vector<Prediction> predict() const {
    tuner::CostModel model(prior_);
    model.train(earlier_);
    std::vector<Prediction> predictions;
    for (size_t i = 0; i < later_.size(); ++i) {
      // The model ranks within a task, so the earlier trials give it the task's scale.
      std::vector<double> errors = scores(model, earlier_[i]);
      for (size_t j = 0; j < errors.size(); ++j) errors[j] -= std::log(earlier_[i][j].ratio);
      const double offset = median(errors);
      const auto& [task, default_seconds, trials] = later_[i];
      const std::vector<double> learned = scores(model, trials);
      for (size_t j = 0; j < trials.size(); ++j) {
        predictions.push_back({task, default_seconds * trials[j].ratio,
                               std::max(trials[j].estimate.seconds.value_or(default_seconds), 1e-9),
                               default_seconds * std::exp(learned[j] - offset)});
      }
    }
    return predictions;
  }

 private:
  struct HeldBack {
    size_t task = 0;
    double default_seconds = 0;
    std::vector<tuner::Observation> trials;
  };

  static std::vector<double> scores(const tuner::CostModel& model,
                                    const std::vector<tuner::Observation>& seen) {
    std::vector<const tuner::Estimate*> estimates;
    estimates.reserve(seen.size());
    for (const tuner::Observation& each : seen) estimates.push_back(&each.estimate);
    return model.predict(estimates);
  }

  std::vector<std::vector<tuner::Observation>> earlier_;
  std::vector<HeldBack> later_;
  const tuner::Prior* prior_ = nullptr;
};

/// And the devices that made the trials.
void note_failures(const std::vector<DatedTrial>& trials, const std::string& key,
                   const TaskDigest& task, ModelDigest& digest) {
  for (const auto& [trial, time] : trials) {
    digest.devices.insert(trial.device);
    if (trial.measurement.failure == Failure::none) continue;
    FailureDigest& failure = digest.failures[trial.measurement.failure];
    ++failure.count;
    if (failure.first.size() == failures_to_list) continue;
    failure.first.push_back(
        {task.name, record_id(key, trial.schedule), trial.measurement.detail,
         task.parameters ? source::in_one_line(source::parse_setting(trial.schedule)) : ""});
  }
}

using TasksByKey = std::map<std::string, TaskSummary>;

/// A task, and what the rest of the digest needs of it.
struct TaskHistory {
  TaskDigest digest;
  const TaskSummary* stored = nullptr;  ///< Null if it has no results.
  std::vector<DatedTrial> trials;
};

TaskHistory load_history(const Database& database, const StoredModel::Part& part,
                         const TasksByKey& stored) {
  TaskHistory history{{.name = part.name, .calls = part.calls, .sources = part.sources}};
  if (!stored.contains(part.task)) return history;
  history.stored = &stored.at(part.task);
  const auto& [key, its, records, best] = *history.stored;
  history.trials = history_of(database, key);
  TaskDigest& task = history.digest;
  task.kernel = its.kernel;
  for (const auto& [name, size] : its.sizes) task.kernel += fmt::format("# {} = {}\n", name, size);
  task.trials = records;
  if (best && best->seconds > 0) {
    task.best = best;
    task.best->seconds = undisturbed_seconds(*best, history.trials);
  }
  return history;
}

/// Throws `InputError` if this version cannot read the kernel.
void describe_work(const StoredTask& stored, TaskDigest& task) {
  const Kernel kernel = parse_kernel(stored.kernel);
  const Bindings sizes = space_options(stored).sizes;
  std::tie(task.operations, task.bytes) = operations_and_bytes(kernel, sizes);
  task.shapes = to_text(shapes_of(kernel, sizes));
  task.reads_bytes = std::ranges::any_of(kernel.inputs, [](const Input& input) {
    return input.type.dtype == DType::i8 || input.type.dtype == DType::u8;
  });
}

/// At least one of the model's tasks is among `stored`.
ModelDigest digest_model(const Database& database, const StoredModel& model,
                         const TasksByKey& stored) {
  std::vector<TaskHistory> histories;
  for (const StoredModel::Part& part : model.parts)
    histories.push_back(load_history(database, part, stored));
  std::ranges::stable_sort(histories, std::greater(),
                           [](const TaskHistory& each) { return each.digest.seconds(); });
  ModelDigest digest{.name = model.name, .file = model.name, .timings = model.timings};
  for (const auto& [dimension, sizes] : model.sizes) {
    digest.name += fmt::format(" {}={}", dimension, fmt::join(sizes, ","));
  }
  std::vector<Arrival> arrivals;
  Predictor predictor;
  for (const auto& [found, summary, trials] : histories) {
    const size_t index = digest.tasks.size();
    TaskDigest& task = digest.tasks.emplace_back(found);
    if (summary == nullptr) continue;
    digest.target = summary->task.target;
    digest.trials += task.trials;
    std::ranges::move(arrivals_of(trials, task, index), std::back_inserter(arrivals));
    try {
      if (summary->task.kernel.starts_with(source::task_prefix)) {
        task.parameters = effects_of(source::SourceProblem(summary->task).parameters(), trials);
        task.shapes = summary->task.conditions;
      }
      note_failures(trials, summary->key, task, digest);
      if (task.parameters) continue;
      describe_work(summary->task, task);
      if (!task.best) continue;
      predictor.add_task(index, task, *problem_of(summary->task), trials,
                         4 + predicted_trials / model.parts.size());
    } catch (const InputError&) {
      continue;  // Another version stored it.
    }
  }
  digest.progress = progress_of(digest.tasks, std::move(arrivals));
  digest.predictions = predictor.predict();
  return digest;
}

/// One made-up model for each target.
std::vector<StoredModel> leftovers(const std::vector<StoredModel>& models, TasksByKey tasks) {
  for (const StoredModel& model : models) {
    for (const StoredModel::Part& part : model.parts) tasks.erase(part.task);
  }
  std::map<std::string, size_t> indices;
  std::vector<StoredModel> made;
  for (const auto& [key, summary] : tasks) {
    const auto [index, is_new] = indices.try_emplace(identity_of(summary.task.target), made.size());
    if (is_new) made.push_back({.name = "Kernels that no tuned model uses"});
    made[index->second].parts.push_back({key, summary.task.name});
  }
  return made;
}

}  // namespace

std::vector<ModelDigest> digest_models(const Database& database,
                                       const std::vector<std::string>& files) {
  TasksByKey tasks;
  for (const TaskSummary& task : database.tasks(generator_version)) tasks[task.key] = task;
  std::vector<StoredModel> models = models_in(database);
  std::erase_if(models, [&](const StoredModel& model) {
    return std::ranges::none_of(model.parts, [&](auto& part) { return tasks.contains(part.task); });
  });
  if (files.empty()) std::ranges::move(leftovers(models, tasks), std::back_inserter(models));

  std::vector<ModelDigest> digests;
  for (const StoredModel& model : models) {
    if (files.empty() || std::ranges::count(files, model.name) > 0) {
      digests.push_back(digest_model(database, model, tasks));
    }
  }
  for (StoredMixes& mixes : mixes_in(database)) {
    const auto digest = std::ranges::find_if(digests, [&](const ModelDigest& each) {
      return each.name == mixes.model && identity_of(each.target) == identity_of(mixes.target);
    });
    if (digest != digests.end()) digest->mixes.push_back(std::move(mixes));
  }
  // Two models of one name on one target are different models, not devices to compare.
  std::map<std::pair<std::string, std::string>, int> namesakes;
  for (ModelDigest& digest : digests) {
    if (const int count = ++namesakes[{digest.name, identity_of(digest.target)}]; count > 1)
      digest.name += fmt::format(" ({})", count);
  }
  return digests;
}

}  // namespace hone
