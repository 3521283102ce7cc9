#include "database/upkeep.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "database/parts.h"
#include "database/rows.h"
#include "database/upgrade.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Connection = Database::Connection;

/// What a task's row should say of its trials.
struct Tally {
  int64_t records = 0;
  int64_t fingerprint = 0;
};

Tally tally_of(Connection& connection, const std::string& task_key) {
  std::set<std::string> records;
  int64_t fingerprint = 0;
  for (const DatedTrial& dated : select_trials(connection, "t.key = ?1", task_key)) {
    const auto record = records.insert(record_id(task_key, dated.trial.schedule)).first;
    fingerprint ^= hash_of(*record, dated.trial);
  }
  return {std::ssize(records), fingerprint};
}

/// How many of the measurements of `other` are not in `connection`.
int64_t count_lacking(Connection& connection, Connection& other) {
  std::unordered_set<int64_t> hashes;
  for (Rows rows = other.query("SELECT hash FROM measurements"); rows.next();)
    hashes.insert(rows.integer(0));
  for (Rows rows = connection.query("SELECT hash FROM measurements");
       !hashes.empty() && rows.next();)
    hashes.erase(rows.integer(0));
  return std::ssize(hashes);
}

void note_what_went(Database& database, const std::string& task_key,
                    const std::map<int64_t, int64_t>& rows_before) {
  const std::map<int64_t, int64_t> rows = measurement_rows(database, task_key);
  std::vector<int64_t> gone;
  for (const auto& [hash, row] : rows_before) {
    if (!rows.contains(hash) || rows.at(hash) == pruned_row) gone.push_back(hash);
  }
  if (!gone.empty()) remember_pruned(database, task_key, gone);
}

}  // namespace

Database open_existing(const fs::path& path) {
  const fs::path file = path.empty() ? default_database_path() : path;
  if (std::error_code unknown; !exists(file, unknown))
    throw InputError("there is no tuning database {}", file.string());
  return Database::open_read_only(file);
}

std::vector<DatedTrial> history_of(const Database& database, const std::string& task_key) {
  std::vector<DatedTrial> trials = select_trials(database.connection(), "t.key = ?1", task_key);
  std::ranges::stable_sort(trials, {}, &DatedTrial::time);
  return trials;
}

std::variant<Record, std::string> find_by_id(const Database& database, const std::string& prefix) {
  Connection& connection = database.connection();
  std::vector<IdMatch> matches;
  // Ids are hexadecimal, so "g" sorts after any continuation.
  for (Rows rows = connection.query(
           "SELECT key, '' FROM tasks WHERE key >= ?1 AND key < ?1 || 'g' UNION ALL "
           "SELECT t.key, r.uid FROM records r JOIN tasks t ON t.id = r.task "
           "WHERE r.uid >= ?1 AND r.uid < ?1 || 'g' LIMIT 2",
           prefix);
       rows.next();) {
    matches.emplace_back(rows.text(0), rows.text(1));
  }
  if (matches.empty()) matches = find_former_ids(connection, prefix);
  if (matches.empty()) {
    throw InputError("no task or record in {} has the id {}; `hone db list` shows ids",
                     connection.path().string(), prefix);
  }
  if (matches.size() > 1) throw InputError("several ids start with {}; give more digits", prefix);

  const auto& [task, id] = matches.front();
  if (id.empty()) return task;
  Record record{id, select_tasks(connection, "t.key = ?1", task).front().summary.task};
  for (DatedTrial& dated : select_trials(connection, "r.uid = ?1", id))
    record.trials.push_back(std::move(dated.trial));
  return record;
}

void back_up(const Database& database, const fs::path& file) {
  Connection& connection = database.connection();
  std::error_code error;
  if (fs::equivalent(file, connection.path(), error))
    throw InputError("{} is the database itself", file.string());
  require_writable_folder(file);
  if (const int64_t lost = count_lacking(connection, Database::open_read_only(file).connection());
      lost > 0) {
    throw InputError("{} holds {} measurements that {} lacks; merge it first, or name a new file",
                     file.string(), lost, connection.path().string());
  }
  if (has_log(file)) throw InputError("{} is a database in use", file.string());

  const fs::path partial = fs::absolute(file).concat(fmt::format(".{}.partial", getpid()));
  try {
    connection.copy_to(partial);
    fs::rename(partial, file);
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
}

int64_t prune(Database& database, int generator) {
  Connection& connection = database.connection();
  int64_t removed = 0;
  for (const FoundTask& task : select_tasks(connection)) {
    const Transaction transaction(connection, Transaction::Intent::write);
    const std::optional<Winner> best = database.best(task.summary.key, generator);
    const std::map<int64_t, int64_t> rows = measurement_rows(database, task.summary.key);
    // A verdict on a whole model may have kept an earlier winner in place of the best.
    removed += connection.change(
        R"(DELETE FROM records WHERE task = ?1 AND uid != ?2
           AND NOT EXISTS (SELECT 1 FROM measurements
             WHERE record = records.id AND (is_default OR failure = 'wrong_result' OR generator > ?4))
           AND NOT EXISTS (SELECT 1 FROM facts WHERE kind = 'check' AND value = 'passed'
             AND name > ?3 || ' ' AND name < ?3 || '!' AND name LIKE '% ' || records.uid)
           AND NOT EXISTS (SELECT 1 FROM facts, json_each(facts.value, '$.rejections') AS rejection
             WHERE kind = 'verdict' AND rejection.key = ?3 AND rejection.value ->> 1 = records.schedule))",
        task.id, best ? best->record : "", task.summary.key, generator);
    note_what_went(database, task.summary.key, rows);
    const Tally tally = tally_of(connection, task.summary.key);
    connection.change("UPDATE tasks SET records = ?2, fingerprint = ?3 WHERE id = ?1", task.id,
                      tally.records, tally.fingerprint);
    transaction.commit();
  }
  if (removed > 0) connection.execute("VACUUM");
  return removed;
}

std::vector<std::string> find_damage(const Database& database) {
  Connection& connection = database.connection();
  const Transaction snapshot(connection, Transaction::Intent::read);
  std::vector<std::string> problems;
  for (Rows rows = connection.query("PRAGMA integrity_check"); rows.next();) {
    if (rows.text(0) != "ok") problems.push_back(rows.text(0));
  }
  if (!problems.empty()) return problems;
  for (Rows rows = connection.query("PRAGMA foreign_key_check"); rows.next();) {
    problems.push_back(
        fmt::format("a row of {} refers to a missing row of {}", rows.text(0), rows.text(2)));
  }
  for (const FoundTask& found : select_tasks(connection)) {
    const TaskSummary& task = found.summary;
    if (task_key(task.task) != task.key) {
      problems.push_back(
          fmt::format("task {} ({}) does not match its key", task.key, task.task.name));
    }
    const Tally tally = tally_of(connection, task.key);
    if (tally.records != task.records ||
        tally.fingerprint !=
            connection.integer("SELECT fingerprint FROM tasks WHERE id = ?1", found.id)) {
      problems.push_back(fmt::format("the records of task {} ({}) were changed or removed",
                                     task.key, task.task.name));
    }
  }
  return problems;
}

}  // namespace hone
