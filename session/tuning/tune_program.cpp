#include "session/tuning/tune_program.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "database/models.h"
#include "session/base/deadline.h"
#include "session/instructions/check.h"
#include "session/model/kernel_text.h"
#include "session/model/stored_task.h"
#include "session/planning/mixes.h"
#include "session/planning/sync_model.h"
#include "session/prices/prices.h"
#include "session/problems/kinds.h"
#include "session/regions/mix_tuning.h"
#include "session/regions/region_tuning.h"
#include "session/remote/pools.h"
#include "session/running/inputs.h"
#include "session/tuning/judge.h"
#include "session/tuning/searches.h"

namespace hone {
namespace {

using Clock = TuningRun::Clock;
using Seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

constexpr auto no_time_limit = 24h * 365;

/// The most of a time limit that checking the whole model may take.
constexpr double share_for_check = 0.6;
/// A busy machine slows the check, and a late check wastes the whole run. So up to this share more
/// is set aside for it.
constexpr double share_for_margin = 0.1;
/// How far the check may overrun the time limit. With syncing its verdict, that stays under 2 s.
constexpr auto overrun = 1200ms;

constexpr double share_for_prices = 0.3;

/// The search for a mix of precisions makes its last guesses after the first share of the time, and
/// ends at the second.
constexpr double share_to_explore_mixes = 0.4;
constexpr double share_for_mixes = 0.7;

Clock::duration ticks(Seconds time) { return std::chrono::duration_cast<Clock::duration>(time); }

/// One call of `tune`, from the loaded model to the verdict. It settles the large choices first:
/// precision, then layouts and fusion, and then schedules.
class Job {
 public:
  /// `check` has been applied to `usual`, which is that of `variants`.
  Job(const Variants& variants, Model usual, VariantBench::Check check, std::string name,
      const TuneOptions& options, Clock::time_point start)
      : variants_(variants),
        options_(options),
        start_(start),
        deadline_(start + options.time.value_or(no_time_limit)),
        name_(std::move(name)),
        models_{std::move(usual)},
        check_(models_[0], options.compile, options.inputs, options.generation),
        runs_(check_.runs_of(models_[0])),
        tasks_(tasks_of(models_[0], runs_)),
        database_(open_database()),
        bench_(variants, database_, std::move(check), runs_, check_.samples()[0]),
        searches_(database_, options, start, deadline_) {}

  void search(Fleet& fleet) {
    if (!request().key.empty()) database_.remember_pool(request().key, fleet.target());
    if (!model().decision_parts.empty()) sync_until(deadline_);
    if (options_.compile.max_error) choose_mix();
    if (std::optional<Model> tuned = variants_.tuned(database_)) {
      go_on_with(std::move(*tuned));
      sync_until(deadline_);
    }
    earlier_ = &model();
    const auto untunable = std::ranges::count_if(model().kernels, &ModelKernel::depends_on_data);
    if (untunable > 0 && options_.inputs.empty()) {
      options_.warn(
          fmt::format("the sizes of {} kernels depend on data; to tune them, give a sample with "
                      "--input",
                      untunable));
    }
    // An alternative that an accelerator declines would move its work to the CPU.
    if (options_.time && deadline_ - Clock::now() >= least_time_for_regions && !options_.trials &&
        !model().target.accelerator && options_.schedules.empty() && !options_.generation)
      choose_regions(fleet);
    remember();
    searches_.run(fleet, hold_choices(), deadline_,
                  [&](Seconds run_time) { return reserve(run_time); });
  }

  /// Times the whole model, and stores what compiling is to use.
  TuneReport judge() {
    show("checking the whole model");
    const std::optional<ModelComparison> timed =
        judge_.value().decide(searches_.model_time(), deadline_ + overrun);
    for (const ModelComparison::Run& run : timed.value_or(ModelComparison()).runs) {
      stored_.timings.push_back(
          {run.sizes, run.untuned_seconds, run.old_seconds, run.new_seconds, name_of(run.kept)});
    }
    if (timed) remember_model(database_, stored_);
    TuneReport report = searches_.report();
    report.comparison = timed;
    if (regions_) keep_regions(report);
    if (timed && !mixes_) drop_regions_that_lose(*timed);
    if (mixes_) keep_mix(report);
    return report;
  }

  /// Leaves the results and the verdict where others find them.
  void publish() {
    database_.follow_file();
    if (!options_.stop.stop_requested()) sync_until(deadline_ + overrun + 600ms);
  }

 private:
  const FleetRequest& request() const { return options_.compile.target.fleet; }
  const Model& model() const { return models_.back(); }

  /// A mistake in the user's schedules must not leave a new file behind.
  Database open_database() {
    const std::filesystem::path& file = options_.compile.target.database;
    if (!options_.schedules.empty()) {
      const Model used = variants_.tuned(Database::open_read_only(file)).value_or(model());
      read_given(used, tasks_of(used, check_.runs_of(used)), options_.schedules);
    }
    return Database::open(file,
                          {deadline_, options_.stop, [this](auto& text) { options_.warn(text); }});
  }

  void show(const char* activity) const {
    TuneReport report = searches_.report();
    report.activity = activity;
    if (options_.on_progress) options_.on_progress(report);
  }

  void go_on_with(Model variant) {
    bench_.check(models_.emplace_back(std::move(variant)));
    runs_ = check_.runs_of(model());
    tasks_ = tasks_of(model(), runs_);
  }

  void choose_mix() {
    const PortableModule& reference = check_.untuned_module();
    std::vector<std::vector<Tensor>> samples;
    for (const GivenInputs& given : check_.samples())
      samples.push_back(require_all(reference.module.function("main"), given));
    mixes_.emplace(bench_, database_, name_, reference, std::move(samples), options_.retune,
                   options_.stop);
    const Seconds whole = deadline_ - start_;
    const Deadline end(start_ + ticks(share_for_mixes * whole), options_.stop);
    mixes_->search(start_ + ticks(share_to_explore_mixes * whole), end.token(),
                   [&] { show("measuring mixes of precisions"); });
    if (options_.stop.stop_requested()) return;
    mixes_->save();
    if (end.has_passed())
      options_.warn(
          "time ran out in the search for a mix of precisions; a longer --time may find a faster "
          "one");
  }

  /// A mix holds its own regions, and what lost in it is not stored.
  void choose_regions(Fleet& fleet) {
    StoredRegions known;
    if (!mixes_ && !options_.retune) known = regions_in(database_, variants_.regions_key());
    if (mixes_) known.chosen = model().decisions.chosen;
    const auto tune = [&](const std::vector<const Model*>& models, Clock::time_point until) {
      hold_choices();
      std::vector<Searches::Task> tasks;
      for (const Model* each : models) {
        for (ModelTask& task : tasks_of(*each, runs_)) tasks.push_back({each, std::move(task)});
      }
      searches_.run(fleet, tasks, until, [](Seconds) { return Clock::duration::zero(); });
    };
    try {
      regions_ = weigh_regions(bench_, known, deadline_, options_.stop, tune,
                               [&] { show("weighing layouts and fusion"); });
    } catch (const InputError& error) {
      options_.warn(fmt::format("layouts and fusion stay as they are: {}", error.what()));
      return;
    }
    weighed_before_ = known.weighed.size();
    if (regions_->chosen != model().decisions.chosen)
      go_on_with(variants_.prepare(regions_->chosen));
  }

  void remember() {
    stored_ = {name_, sizes_by_name(options_.compile.sizes)};
    for (const ModelTask& task : tasks_) {
      const std::string key = task_key(stored_task(model(), task));
      own_keys_.insert(key);
      stored_.parts.push_back({key, task.name, task.calls, describe_sources(task.kernel->sources)});
    }
    remember_model(database_, stored_);
    sync_until(deadline_);
  }

  /// Keeps compiling from using new winners until the judge allows it. Returns the tasks to tune.
  std::vector<Searches::Task> hold_choices() {
    const std::vector<std::string> given = read_given(model(), tasks_, options_.schedules);
    std::vector<ModelTask> held;
    std::vector<Searches::Task> to_tune;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!options_.schedules.empty() && given[i].empty()) continue;
      to_tune.push_back({&model(), held.emplace_back(tasks_[i]), given[i]});
    }
    judge_.emplace(model(), *earlier_, held, check_, database_, options_);
    // A pool's trials reach the tracker at once, so what the judge holds back must be there first.
    if (!model().is_one_call() && !request().key.empty()) sync_until(deadline_);
    return to_tune;
  }

  /// The time to leave for `judge`.
  Clock::duration reserve(Seconds run_time) const {
    const Seconds whole = deadline_ - start_;
    const Seconds sampling = mixes_ ? 2 * check_.samples().size() * run_time : Seconds{};
    const Seconds expected = judge_.value().time_needed(run_time) + sampling;
    const Seconds needed = expected - overrun / 2;
    if (needed > share_for_check * whole) return {};
    const Seconds margin = std::min(2 * expected, share_for_margin * whole);
    return ticks(std::max(needed + margin, Seconds{}));
  }

  /// New regions count only if the whole model was no slower with them.
  void keep_regions(TuneReport& report) {
    StoredRegions& regions = regions_.value();
    const bool has_changed = &model() != earlier_;
    if (has_changed && !report.comparison) return;
    if (has_changed && report.comparison->keeps_old()) {
      regions.chosen = earlier_->decisions.chosen;
      options_.warn(
          "the whole model was slower with the new layouts and fusion, so compiling keeps the "
          "earlier schedules at every size; run `hone tune` again to check the new ones alone");
    }
    for (const Weighed& each : std::span(regions.weighed).subspan(weighed_before_)) {
      if (each.is_timed) {
        report.regions.push_back(
            {each.region, each.alternative, each.ratio, regions.chosen.contains(each.region)});
      }
    }
    if (!mixes_ &&
        (regions.weighed.size() > weighed_before_ || regions.has_timed_precisions || has_changed))
      store(database_, variants_.regions_key(), regions);
  }

  /// The untuned module has the default regions, so those must go with the default schedules.
  void drop_regions_that_lose(const ModelComparison& timed) {
    if (std::ranges::count(timed.runs, KeptSchedules::untuned, &ModelComparison::Run::kept) == 0)
      return;
    StoredRegions stored = regions_in(database_, variants_.regions_key());
    if (!std::exchange(stored.chosen, {}).empty())
      store(database_, variants_.regions_key(), stored);
  }

  void keep_mix(TuneReport& report) {
    MixTuning& mixes = mixes_.value();
    if (const auto& timed = report.comparison; timed && !timed->keeps_old())
      mixes.add_tuned(model(), check_.new_module(), timed->old_seconds / timed->new_seconds);
    const Mix& mix = mixes.chosen();
    report.mix = {mix.error, mix.speedup, describe(mixes.stored(), mix),
                  mixes.stored().mixes.size(), wide_layers(mixes.stored(), mix)};
  }

  void sync_until(Clock::time_point time) {
    if (request().tracker.empty()) return;
    const Deadline deadline(time, options_.stop);
    try {
      sync_model(database_, model(), name_, request(), own_keys_, deadline.token());
    } catch (const DatabaseBusy&) {
      throw;
    } catch (const Error& error) {
      options_.warn(
          fmt::format("results are stored here, but not with the tracker: {}", error.what()));
    }
    if (deadline.has_passed() && !options_.stop.stop_requested()) {
      options_.warn(
          "time ran out while catching up with the tracker; the next command will go on with that");
    }
  }

  const Variants& variants_;
  const TuneOptions& options_;
  Clock::time_point start_;
  Clock::time_point deadline_;
  std::string name_;
  std::deque<Model> models_;        ///< From the usual variant to the one that is being tuned.
  const Model* earlier_ = nullptr;  ///< The one that compiling uses until the verdict.
  ModelCheck check_;
  std::vector<ModelRun> runs_;
  std::vector<ModelTask> tasks_;
  Database database_;
  VariantBench bench_;
  Searches searches_;
  StoredModel stored_;
  std::set<std::string> own_keys_;  ///< Of all the model's tasks.
  std::optional<MixTuning> mixes_;
  std::optional<StoredRegions> regions_;
  size_t weighed_before_ = 0;
  std::optional<Judge> judge_;
};

/// A pool may be busy for longer than the whole run may take.
Target priced_target(const Fleet& fleet, TargetRequest request, const TuneOptions& options) {
  request.fleet.stop = options.stop;
  const auto patience = std::min<Seconds>(usual_patience_for_prices,
                                          share_for_prices * options.time.value_or(no_time_limit));
  return with_prices(fleet.target_to_time(), request,
                     std::chrono::duration_cast<std::chrono::milliseconds>(patience));
}

void require_samples(const TuneOptions& options) {
  if (!options.compile.max_error) return;
  if (options.generation)
    throw InputError("--max-error measures single calls; leave --generate out");
  if (options.inputs.empty())
    throw InputError("--max-error needs samples to measure the error on; give them with --input");
}

}  // namespace

TuneReport tune_program(const std::string& name, const std::function<Program()>& read,
                        const TuneOptions& options) try {
  const Clock::time_point start = Clock::now();
  require_samples(options);
  const FleetRequest request = devices_for(options.compile.target);
  std::optional<Fleet> fleet;
  try {
    fleet.emplace(request, build_trial, options.stop, options.time.value_or(Fleet::usual_patience));
  } catch (const Interrupted&) {
    return {.interrupted = true};
  }
  CompileOptions compiling = options.compile;
  compiling.target.fleet.notify = options.on_warning;
  Program program = read();
  const Variants variants(std::move(program), priced_target(*fleet, compiling.target, options),
                          compiling);
  const VariantBench::Check check = [&](Model& variant) {
    // A pool may be busy for longer than the whole run may take.
    const Deadline deadline(start + options.time.value_or(no_time_limit), options.stop);
    try {
      check_instructions(variant, [&] { return &*fleet; }, deadline.token());
    } catch (const Error&) {
      if (!deadline.has_passed()) throw;
      throw Error("time ran out while the matrix instructions were being checked");
    }
  };
  std::optional<Job> job;
  try {
    Model usual = variants.usual();
    check(usual);
    job.emplace(variants, std::move(usual), check, name, options, start);
    job->search(*fleet);
  } catch (const Error&) {
    if (!options.stop.stop_requested()) throw;
    return {.interrupted = true};
  }
  fleet.reset();  // The worker's memory is needed for the two modules.
  TuneReport report = job->judge();
  job->publish();
  report.interrupted = options.stop.stop_requested();
  report.seconds = Seconds(Clock::now() - start).count();
  return report;
} catch (const DatabaseBusy&) {
  if (!options.stop.stop_requested()) throw;
  return {.interrupted = true};
}

}  // namespace hone
