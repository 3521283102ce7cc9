#pragma once

#include <string>
#include <vector>

#include "database/connection.h"
#include "database/upkeep.h"

/// Between records and the rows that hold them. Writers must be inside a transaction.
namespace hone {

/// A task's row, as insertions need it.
struct TaskRow {
  int64_t id = 0;
  std::string key;
};

/// A value with a name, such as a pool's target. The highest revision holds; between equals, the
/// value that sorts last.
struct Fact {
  std::string kind;
  std::string name;
  int64_t revision = 0;
  std::string value;

  /// Its name among the database's parts.
  std::string part() const { return kind + separator + name; }
  static constexpr char separator = ':';
};

Fact fact_of(const Check& check);

// Facts of these kinds concern only the database that holds them, and never leave it.
inline constexpr const char* pruned_kind = "pruned";
inline constexpr const char* tracker_kind = "tracker";

/// What `tasks.kernel_key` and `tasks.structure_key` hold.
std::string key_of_text(const std::string& text);

/// What `tasks.sizes` holds: "n0=128 n1=4".
std::string sizes_text(const std::map<std::string, int64_t>& sizes);

/// Ignores `task.structure`. Of several names or targets for one task, the one that sorts first
/// stays.
TaskRow insert_task(Database::Connection& connection, const StoredTask& task,
                    const std::string& structure_key);

/// Keeps the standings and the task's counts in step. Returns false if the trial was there.
bool insert_trial(Database::Connection& connection, const TaskRow& task, DatedTrial dated);

void insert_fact(Database::Connection& connection, const Fact& fact);

/// Gives the fact its next revision, unless it has this value already.
void revise_fact(Database::Connection& connection, const std::string& kind, const std::string& name,
                 const std::string& value);

/// What `measurements.hash` holds. It covers all but the time and the wording of a failure.
int64_t hash_of(const std::string& record_id, const StoredTrial& trial);

/// Sets a record's standing under a generator from its measurements.
void update_standing(Database::Connection& connection, int64_t record, int generator);

// `condition` is SQL over `tasks t`, and for trials also `records r` and `measurements m`. It uses
// `value` as ?1.

struct FoundTask {
  int64_t id = 0;
  std::string structure_key;
  TaskSummary summary;  ///< Without `best`.
};

/// By default, all of them.
std::vector<FoundTask> select_tasks(Database::Connection& connection,
                                    const std::string& condition = "t.key != ?1",
                                    const std::string& value = {});
std::vector<DatedTrial> select_trials(Database::Connection& connection,
                                      const std::string& condition, const std::string& value);

/// All that may leave the database.
std::vector<Fact> select_facts(Database::Connection& connection);
/// `condition` is SQL over `facts`.
std::vector<Fact> select_facts(Database::Connection& connection, const std::string& condition,
                               const std::string& value);
/// The fact with this `Fact::part`, if it may leave the database.
std::optional<Fact> select_fact(Database::Connection& connection, const std::string& part);
std::optional<Fact> find_fact(Database::Connection& connection, const std::string& kind,
                              const std::string& name);

}  // namespace hone
