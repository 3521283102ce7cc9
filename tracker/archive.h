#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "database/database.h"
#include "rpc/jobs.h"
#include "rpc/notify.h"
#include "tracker/device_history.h"

namespace hone {

// A tuner and its tracker both file results through these two, so they store the very same rows.

StoredTask stored_task(const rpc::TrialJob& job);
/// Leaves out the trials that were interrupted.
std::vector<StoredTrial> stored_trials(const rpc::TrialJob& job, const BatchResult& result,
                                       const std::string& device);

/// A tracker's database. It works on a thread of its own, in order, so that a slow disk or another
/// writer delays no heartbeat. What it cannot store, as on a full disk, it holds and tries again.
/// The file is open only while there is work, since people copy, move and replace it.
class Archive {
 public:
  /// `log`, like each `reply` and `done`, is called on that thread.
  Archive(Database database, rpc::Notify log);
  /// Finishes what it was given.
  ~Archive();

  void file(rpc::Job job, rpc::Report report);
  void save(std::vector<SavedDevice> devices);
  /// Calls `done` once all that came before has been tried.
  void after(std::function<void()> done) { post(std::move(done)); }
  void answer(rpc::Query query, std::function<void(rpc::Answer)> reply);

 private:
  struct Batch {
    StoredTask task;
    std::vector<StoredTrial> trials;
  };

  void post(std::function<void()> chore);
  void work(const std::stop_token& stop);
  void attempt(const std::function<void()>& chore);
  /// Logs a failure, unless it is the one that was logged last.
  void complain(const std::runtime_error& error);
  void store();
  void tidy();

  Database database_;
  rpc::Notify log_;
  std::deque<Batch> unfiled_;
  std::optional<std::vector<SavedDevice>> unsaved_;
  std::string last_problem_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> chores_;
  std::jthread thread_;
};

}  // namespace hone
