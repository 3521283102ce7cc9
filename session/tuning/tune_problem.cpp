#include "session/tuning/tune_problem.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <set>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/sizes.h"
#include "database/models.h"
#include "runtime/base/file.h"
#include "runtime/base/host_lock.h"
#include "session/base/deadline.h"
#include "session/planning/open_problem.h"
#include "session/remote/pools.h"
#include "session/tuning/tuning_run.h"
#include "session/tuning/tuning_tasks.h"

namespace hone {
namespace {

using namespace std::chrono_literals;
using Clock = TuningRun::Clock;

constexpr size_t most_neighbours = 3;
constexpr int winners_of_each = 2;

/// The winners of the same function at the nearest sizes, with any version of its code and any
/// compiler.
std::vector<std::string> earlier_winners(const Database& database, const StoredTask& task) {
  std::vector<TaskSummary> others =
      database.neighbours(task.structure, task.target, generator_version);
  std::erase_if(
      others, [&](const TaskSummary& other) { return !other.best || other.key == task_key(task); });
  std::ranges::stable_sort(others, {}, [&](const TaskSummary& other) {
    double distance = 0;
    for (const auto& [name, size] : task.sizes) {
      const int64_t its = other.task.sizes.contains(name) ? other.task.sizes.at(name) : 0;
      distance += std::abs(std::log1p(size) - std::log1p(its));
    }
    return std::pair(distance, other.best.value().seconds);
  });
  others.resize(std::min(others.size(), most_neighbours));
  std::vector<std::string> winners;
  for (const TaskSummary& other : others) {
    for (Winner& winner : database.winners(other.key, generator_version, winners_of_each))
      winners.push_back(std::move(winner.schedule));
  }
  return winners;
}

/// A parameter that the file leaves out has its first value.
std::string read_given(const std::filesystem::path& file,
                       const source::SourceProblem& problem) try {
  std::string text(without_byte_order_mark(read_file(file, limits::small_file_bytes)));
  // Messages give a setting on one line.
  for (const source::Parameter& each : problem.parameters())
    boost::replace_all(text, " " + each.name + "=", "\n" + each.name + "=");
  const tuner::Point point = problem.nearest_point(text);
  std::string candidate = problem.candidate_at(point);
  const source::Setting nearest = source::parse_setting(candidate);
  for (const auto& given : source::parse_setting(text)) {
    if (std::ranges::count(nearest, given) == 0)
      throw InputError("it has no parameter {} with the value {}", given.first, given.second);
  }
  if (!problem.allows(point)) throw InputError("it breaks a constraint");
  return candidate;
} catch (const InputError& error) {
  throw InputError("{} is no setting of {}: {}", file.string(), problem.key().name, error.what());
}

class ProblemJob {
 public:
  ProblemJob(const std::filesystem::path& path, TuneOptions options)
      : tasks_(path), options_(std::move(options)), users_stop_(options_.stop) {
    if (!options_.inputs.empty() || options_.generation)
      throw InputError(
          "--input and --generate are for models; a problem file names its own inputs");
    if (options_.schedules.size() > 1) throw InputError("a problem takes one --schedule");
    options_.compile = options_for(tasks_.problem(), options_.compile);
    options_.stop = stop_.get_token();
    sizes_ = combinations(tasks_.problem().dimensions, options_.compile.sizes);
  }

  TuneReport run() {
    // It forks, so it comes before the first thread.
    Fleet fleet(devices_for(options_.compile.target), std::bind_front(&ProblemJob::build, this),
                builds_end_.get_token(), options_.time.value_or(Fleet::usual_patience));
    const Deadline over(deadline_, options_.stop);
    const std::stop_callback ends_builds(over.token(), [this] { builds_end_.request_stop(); });
    prepare(fleet.target_to_time());
    Database database =
        Database::open(options_.compile.target.database,
                       {deadline_, options_.stop, [this](auto& text) { options_.warn(text); }});
    if (!request().key.empty()) database.remember_pool(request().key, fleet.target());
    remember(database);
    sync(database, deadline_);

    std::vector<tuner::TuningTask> loaded = load(database);
    tuner::Background background = load_background(database, problems_[0]->key().target, loaded);
    TuningRun run({std::move(loaded),
                   std::move(background),
                   {options_.strategy, options_.seed, options_.trials}},
                  fleet, database, options_, start_);
    run.run_until(deadline_, [](auto) { return Clock::duration::zero(); });
    database.follow_file();
    if (const std::filesystem::path file = tasks_.changed_file();
        !file.empty() && options_.stop.stop_requested())
      throw Error("{} changed, so tuning has stopped; tune again to go on with the new code",
                  file.string());
    sync(database, deadline_ + 2s);
    TuneReport report = run.report();
    for (size_t i = 0; i < problems_.size(); ++i) {
      if (const std::optional<Winner> best =
              database.best(task_key(problems_[i]->key()), generator_version))
        report.tasks[i].parameters = source::parse_setting(best->schedule);
    }
    report.interrupted = users_stop_.stop_requested();
    return report;
  }

 private:
  const FleetRequest& request() const { return options_.compile.target.fleet; }

  /// What is wrong for every setting is the user's mistake, and leaves no database behind.
  void prepare(const Target& target) {
    builder_.emplace(tasks_.problem(), target);
    for (const Dimensions& sizes : sizes_) {
      const source::SourceProblem& problem =
          *problems_.emplace_back(tasks_.at(sizes, target, builder_->compiler()));
      problem.default_candidate();
      given_.push_back(
          options_.schedules.empty() ? "" : read_given(options_.schedules[0].file, problem));
    }
    const std::stop_token stop = builds_end_.get_token();
    const HostLock lock(HostLock::Purpose::work, stop);
    try {
      if (!stop.stop_requested()) builder_->build_reference(sizes_[0], stop);
    } catch (const BuildInterrupted&) {  // NOLINT(bugprone-empty-catch): the run reports it.
    }
  }

  std::string build(const TrialTask& task, const std::string& candidate) {
    const auto stop_if_changed = [&] {
      if (tasks_.changed_file().empty()) return;
      stop_.request_stop();
      throw BuildInterrupted("a file changed");
    };
    const std::stop_token stop = builds_end_.get_token();
    try {
      const Bytes module =
          candidate == source::reference_candidate
              ? builder_.value().build_reference(task.sizes, stop)
              : builder_.value().build(source::parse_setting(candidate), task.sizes, stop);
      stop_if_changed();
      return std::string(module.view());
    } catch (const InputError&) {
      stop_if_changed();
      throw;
    }
  }

  void remember(Database& database) const {
    StoredModel model{tasks_.problem().path.filename(), sizes_by_name(options_.compile.sizes)};
    for (const auto& problem : problems_)
      model.parts.push_back({task_key(problem->key()), problem->key().name});
    remember_model(database, model);
  }

  std::vector<tuner::TuningTask> load(const Database& database) const {
    std::vector<tuner::TuningTask> loaded;
    for (size_t i = 0; i < problems_.size(); ++i) {
      tuner::TuningTask& task =
          loaded.emplace_back(load_task(database, problems_[i], options_.retune));
      task.operations = static_cast<double>(
          evaluate_size(tasks_.problem().operations, {sizes_[i].begin(), sizes_[i].end()}));
      task.patience = tasks_.problem().timeout;
      task.given = given_[i];
      std::ranges::move(earlier_winners(database, problems_[i]->key()),
                        std::back_inserter(task.suggestions));
    }
    return loaded;
  }

  void sync(Database& database, Clock::time_point until) const {
    if (request().tracker.empty() || users_stop_.stop_requested()) return;
    const Deadline deadline(until, users_stop_);
    FleetRequest fleet = request();
    fleet.stop = deadline.token();
    std::set<std::string> keys;
    for (const auto& problem : problems_) keys.insert(task_key(problem->key()));
    try {
      sync_problem(database, tasks_, keys, fleet);
    } catch (const DatabaseBusy&) {
      throw;
    } catch (const Error& error) {
      options_.warn(
          fmt::format("results are stored here, but not with the tracker: {}", error.what()));
    }
  }

  Clock::time_point start_ = Clock::now();
  source::SourceTasks tasks_;
  TuneOptions options_;
  Clock::time_point deadline_ = start_ + options_.time.value_or(24h * 365);
  std::stop_token users_stop_;
  std::stop_source stop_;        ///< Also requested when a file changes.
  std::stop_source builds_end_;  ///< Also requested at the deadline.
  std::stop_callback<std::function<void()>> passes_on_{users_stop_, [this] {
                                                         stop_.request_stop();
                                                         builds_end_.request_stop();
                                                       }};
  std::vector<Dimensions> sizes_;
  std::optional<source::SourceBuilder> builder_;
  std::vector<std::shared_ptr<source::SourceProblem>> problems_;  ///< For each of the sizes.
  std::vector<std::string> given_;
};

}  // namespace

TuneReport tune_problem(const std::filesystem::path& path, const TuneOptions& options) try {
  return ProblemJob(path, options).run();
} catch (const Error&) {
  if (!options.stop.stop_requested()) throw;
  return {.interrupted = true};
}

}  // namespace hone
