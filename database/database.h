#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "database/records.h"
#include "runtime/base/error.h"

namespace hone {

/// `HONE_DB`, else hone/tuning.db in the user's data directory.
std::filesystem::path default_database_path();
/// `HONE_DB`, else hone/tracker.db there. A tracker serves all of its file, so not the user's own.
std::filesystem::path default_tracker_database_path();

/// Whether the file exists, and it or its folder cannot be written. Empty means the default one.
bool is_read_only_database(const std::filesystem::path& path);

struct DatabaseOptions {
  /// A write waits two minutes for another process's. After the deadline or a stop, it waits only
  /// half a second. Then it throws `DatabaseBusy`.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::stop_token stop;
  /// Is told of a long wait, and that the file was deleted or replaced.
  std::function<void(const std::string&)> notify = [](const std::string&) {};
};

class DatabaseBusy : public Error {
 public:
  using Error::Error;
};

/// Tuning results in one SQLite file, which many processes may use at once. Use an object from one
/// thread at a time. Once the last writer's object is destroyed, that file holds everything.
///
/// Opening throws `InputError`, and changes nothing, for a file that is not a tuning database or
/// comes from a newer Hone. An empty path means the default one.
class Database {
 public:
  /// Creates the file if it is missing.
  static Database open(const std::filesystem::path& path, const DatabaseOptions& options = {});
  /// Creates and changes nothing. A missing file reads as an empty database, and one of an older
  /// version is upgraded in memory.
  static Database open_read_only(const std::filesystem::path& path,
                                 const DatabaseOptions& options = {});

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  /// If the file has been deleted or replaced, adds all that it held to the one that has its name
  /// now, and goes on with that. Should that be no tuning database, it takes NAME.rescued. A writer
  /// that lives long calls this often, and last of all.
  void follow_file();

  /// Lets go of the file's locks and side files, so that it may be copied or replaced as if no one
  /// used it. Only `follow_file` and `wake` may come next.
  void rest();
  /// Opens the file for writing again. If that fails, what it held can still be read.
  void wake();

  /// Commits the trials together. One that is already there, whoever stored it, is skipped.
  void add(const StoredTask& task, std::span<const StoredTrial> trials);

  /// Every measurement of the task, under all generators, in the order they were added.
  std::vector<StoredTrial> trials(const std::string& task_key) const;

  // `generator` is the caller's version of the code generator. Schedules confirmed under it come
  // first, then those of the newest other version; within a version the lowest ratio wins. A
  // schedule that gave a wrong result under `generator` is left out.

  /// Up to `most` schedules of the task, the best first.
  std::vector<Winner> winners(const std::string& task_key, int generator, int most) const;
  std::optional<Winner> best(const std::string& task_key, int generator) const;

  // These list tasks in order of name, then of key. Given a target, they list those that count for
  // it.

  std::vector<TaskSummary> tasks(int generator) const;
  std::vector<TaskSummary> tasks_on(const Target& target, int generator) const;
  /// At every recorded size, on every target.
  std::vector<TaskSummary> tasks_of_kernel(const std::string& kernel, int generator) const;
  /// Those of the same structure, whatever their extents; the caller judges which are nearest.
  std::vector<TaskSummary> neighbours(const std::string& structure, const Target& target,
                                      int generator) const;

  /// The target of a pool of devices, so that compiling for it needs no tracker.
  void remember_pool(const std::string& key, const Target& target);
  std::optional<Target> pool(const std::string& key) const;
  std::map<std::string, Target> pools() const;

  /// A later check of the same model and record replaces an earlier one, in merges too.
  void set_checks(std::span<const Check> checks);
  /// Those of every model.
  std::vector<Check> checks(const std::string& task_key) const;

  /// What else is known of a model's checks. `model` is its `verdict_key`. A later verdict replaces
  /// an earlier one, in merges too.
  void set_verdict(const std::string& model, const std::string& verdict);
  std::optional<std::string> verdict(const std::string& model) const;
  /// Also finds one that was stored before the database was upgraded, which has another name.
  std::optional<std::string> verdict(const Target& target, const std::string& kernels) const;

  /// What a tracker keeps across its restarts. No export, merge or exchange carries it.
  void set_tracker_state(const std::string& state);
  std::optional<std::string> tracker_state() const;

  class Connection;
  /// For the other files of this folder.
  Connection& connection() const { return *connection_; }

 private:
  explicit Database(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

}  // namespace hone
