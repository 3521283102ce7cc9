#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "database/database.h"
#include "rpc/client.h"
#include "rpc/jobs.h"

namespace hone {

// A tuner and its tracker both file results through these two, so they store the very same rows.

StoredTask stored_task(const rpc::TrialJob& job);
/// Leaves out the trials that were interrupted.
std::vector<StoredTrial> stored_trials(const rpc::TrialJob& job, const BatchResult& result,
                                       const std::string& device);

/// A tracker's database. It works on a thread of its own, in order, so that a slow disk or another
/// writer delays no heartbeat.
class Archive {
 public:
  /// `log`, like each `reply`, is called on that thread.
  Archive(Database database, rpc::Notify log);
  /// Finishes what it was given.
  ~Archive();

  void file(rpc::Parcel job, rpc::Report report);
  void answer(rpc::Query query, std::function<void(rpc::Answer)> reply);

 private:
  void post(std::function<void()> chore);
  void work(const std::stop_token& stop);

  Database database_;
  rpc::Notify log_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> chores_;
  std::jthread thread_;
};

/// Gives `database` and the tracker's each what the other has. It ends early, with whatever has
/// been exchanged kept, if `stop` is requested.
void catch_up(Database& database, rpc::Client& client, const std::stop_token& stop = {});

}  // namespace hone
