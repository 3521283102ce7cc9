#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rpc/trial.h"
#include "tuner/problem.h"
#include "tuner/search.h"
#include "tuner/standings.h"

namespace hone::tuner {

/// A stored measurement of a candidate.
struct EarlierTrial {
  std::string candidate;
  Measurement measurement;
};

/// A problem, and what is known about it at the start.
struct TuningTask {
  std::shared_ptr<const Problem> problem;
  double calls = 1;          ///< In one run of the model.
  double operations = 0;     ///< In one call, if they can be counted.
  double least_seconds = 0;  ///< That the device's roofline allows a call, if it was measured.
  /// What the reference and the default may take for a call, beyond what `operations` suggest.
  std::chrono::duration<double> patience{10};
  std::vector<EarlierTrial> earlier;
  /// Winners whose measurements no longer count, as under an older code generator.
  std::vector<std::string> to_recheck;
  std::vector<std::string> suggestions;  ///< The winners of similar tasks.
  /// A user's candidate. If there is one, it is all that is tried, apart from the default.
  std::string given;
};

/// A batch for a runner, to be handed back with its result.
struct Assignment {
  size_t task = 0;
  TrialBatch batch;
  std::string default_candidate;
  std::vector<Proposal> proposals;  ///< For the last of the candidates, those the search chose.
};

/// Decides what to try next on one task.
class TaskTuner {
 public:
  TaskTuner(TuningTask task, Strategy strategy, uint64_t search_seed, uint64_t input_seed);

  /// Up to `count` new trials. `closing` says that time is short, so only small steps pay.
  std::optional<Assignment> explore(size_t count, bool closing, size_t effort,
                                    const CostModel& model);

  /// Re-times at length the candidates that seem to beat the leader, or with `close_calls` also
  /// those that seem about as fast.
  std::optional<Assignment> confirm(bool close_calls);

  /// `seconds` is how long the batch took its device. Returns how many new trials were completed.
  int64_t tell(const Assignment& assignment, const BatchResult& result, double seconds);

  std::vector<Observation> observations(size_t most);

  const TuningTask& task() const { return task_; }
  const Standings& standings() const { return standings_; }
  /// Why the task cannot be tuned; empty if it can.
  const std::string& error() const { return error_; }
  /// Whether it has a leader, or a batch is out that will give it one.
  bool is_reached() const { return trials_out_ > 0 || leader_seconds_.has_value(); }
  bool is_exhausted() const { return is_exhausted_ || (!error_.empty() && !is_giving_up_); }
  bool is_at_roofline() const;
  /// The leader is a local minimum, and is at the roofline or has survived a long search.
  bool has_converged() const;

  int64_t earlier_trials() const { return earlier_trials_; }
  int64_t new_trials() const { return new_trials_; }
  /// Earlier runs' trials and those that are out included.
  int64_t all_trials() const { return earlier_trials_ + new_trials_ + trials_out_; }
  int64_t trials_since_gain() const { return new_trials_ - trials_at_gain_; }
  /// The leader's time; before there is one, a guess.
  double seconds() const;
  /// What a trial costs, with its build.
  double trial_seconds() const;

 private:
  Search& search();
  Assignment start_assignment();
  Assignment rematch();
  void follow_leader(const TrialBatch& batch);
  void record(const std::string& candidate, const Measurement& measurement);
  void replace_incumbent(const std::string& candidate, const std::string& error);
  void queue_first(const std::string& candidate);
  void queue_baseline();
  std::optional<std::string> next_baseline();

  TuningTask task_;
  TrialTask trial_;
  Strategy strategy_;
  uint64_t seed_;
  std::optional<Search> search_;  ///< Made when first needed, since ranking a space takes a while.
  Standings standings_;
  std::string reference_;
  std::string baseline_;            ///< The incumbent while there is no leader.
  std::vector<std::string> queue_;  ///< To be tried before any proposal.
  std::string baseline_error_;      ///< Why the last one failed.
  std::string error_;
  std::optional<double> leader_seconds_;
  std::optional<double> trial_seconds_;
  std::optional<Standings::Leader> dethroned_;  ///< Until its rematch.
  int failed_baselines_ = 0;
  int64_t trials_at_takeover_ = 0;
  int64_t earlier_trials_ = 0;
  int64_t new_trials_ = 0;
  int64_t trials_out_ = 0;
  int64_t trials_at_gain_ = 0;
  double ratio_at_gain_ = 1;
  bool is_confirming_ = false;
  bool is_rematch_ = false;
  bool is_local_minimum_ = false;
  bool is_exhausted_ = false;
  bool is_giving_up_ = false;  ///< The queue is still tried, so that the causes are stored.
};

}  // namespace hone::tuner
