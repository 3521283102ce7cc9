#include "database/database.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <sstream>

#include "database/rows.h"
#include "database/upgrade.h"
#include "runtime/target/identity.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

using Connection = Database::Connection;

/// The newest generator before `before` under which the task has a winner.
std::optional<int> earlier_generator(Connection& connection, int64_t task, int before) {
  Rows rows = connection.query(
      "SELECT generator FROM standings WHERE task = ?1 AND barred = 0 AND generator < ?2 "
      "ORDER BY generator DESC LIMIT 1",
      task, before);
  return rows.next() ? std::optional(static_cast<int>(rows.integer(0))) : std::nullopt;
}

/// Ratios under different generators have different defaults, so each version is ranked apart.
std::vector<Winner> winners_of(Connection& connection, int64_t task, int generator, int most) {
  std::vector<Winner> winners;
  const auto add_winners_under = [&](int measured_under) {
    Rows rows = connection.query(
        "SELECT r.uid, r.schedule, s.ratio, s.seconds FROM standings s "
        "JOIN records r ON r.id = s.record "
        "WHERE s.task = ?1 AND s.barred = 0 AND s.generator = ?2 AND NOT EXISTS ("
        "SELECT 1 FROM standings b WHERE b.record = s.record AND b.generator = ?3 AND b.barred) "
        "ORDER BY s.ratio, r.uid",
        task, measured_under, generator);
    while (std::ssize(winners) < most && rows.next()) {
      Winner winner{rows.text(0), rows.text(1), measured_under, rows.real(2), rows.real(3)};
      const auto is_same = [&](const Winner& other) { return other.record == winner.record; };
      if (std::none_of(winners.begin(), winners.end(), is_same))
        winners.push_back(std::move(winner));
    }
  };
  add_winners_under(generator);
  std::optional<int> other = std::numeric_limits<int>::max();
  while (std::ssize(winners) < most && (other = earlier_generator(connection, task, *other))) {
    if (*other != generator) add_winners_under(*other);
  }
  return winners;
}

std::optional<Winner> first_of(const std::vector<Winner>& winners) {
  return winners.empty() ? std::nullopt : std::optional(winners.front());
}

std::vector<TaskSummary> with_winners(Connection& connection, std::vector<FoundTask> all_found,
                                      int generator) {
  const Transaction snapshot(connection, Transaction::Intent::read);
  std::vector<TaskSummary> tasks;
  for (FoundTask& found : all_found) {
    found.summary.best = first_of(winners_of(connection, found.id, generator, 1));
    tasks.push_back(std::move(found.summary));
  }
  return tasks;
}

std::vector<FoundTask> counting_for(const Target& target, std::vector<FoundTask> tasks) {
  std::erase_if(tasks,
                [&](const FoundTask& found) { return !counts_for(found.summary.task, target); });
  return tasks;
}

void set_fact(Connection& connection, const std::string& kind, const std::string& name,
              const std::string& value) {
  const Transaction transaction(connection, Transaction::Intent::write);
  revise_fact(connection, kind, name, value);
  transaction.commit();
}

}  // namespace

void Database::add(const StoredTask& task, std::span<const StoredTrial> trials) {
  if (trials.empty()) return;
  follow_file();
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const Transaction transaction(*connection_, Transaction::Intent::write);
  const TaskRow row = insert_task(*connection_, task, key_of_text(task.structure));
  for (const StoredTrial& trial : trials) insert_trial(*connection_, row, {trial, now.count()});
  transaction.commit();
}

std::vector<StoredTrial> Database::trials(const std::string& task_key) const {
  std::vector<StoredTrial> trials;
  for (DatedTrial& dated : select_trials(*connection_, "t.key = ?1", task_key))
    trials.push_back(std::move(dated.trial));
  return trials;
}

std::vector<Winner> Database::winners(const std::string& task_key, int generator, int most) const {
  Rows task = connection_->query("SELECT id FROM tasks WHERE key = ?1", task_key);
  if (!task.next()) return {};
  return winners_of(*connection_, task.integer(0), generator, most);
}

std::optional<Winner> Database::best(const std::string& task_key, int generator) const {
  return first_of(winners(task_key, generator, 1));
}

std::vector<TaskSummary> Database::tasks(int generator) const {
  return with_winners(*connection_, select_tasks(*connection_), generator);
}

std::vector<TaskSummary> Database::tasks_on(const Target& target, int generator) const {
  const auto found = select_tasks(*connection_, "t.identity = ?1", identity_of(target));
  return with_winners(*connection_, counting_for(target, found), generator);
}

std::vector<TaskSummary> Database::tasks_of_kernel(const std::string& kernel, int generator) const {
  return with_winners(*connection_,
                      select_tasks(*connection_, "t.kernel_key = ?1", key_of_text(kernel)),
                      generator);
}

std::vector<TaskSummary> Database::neighbours(const std::string& structure, const Target& target,
                                              int generator) const {
  const auto found = select_tasks(*connection_, "t.structure_key = ?1", key_of_text(structure));
  return with_winners(*connection_, counting_for(target, found), generator);
}

void Database::remember_pool(const std::string& key, const Target& target) {
  set_fact(*connection_, "pool", key, to_json(target));
}

std::optional<Target> Database::pool(const std::string& key) const {
  const std::optional<Fact> fact = find_fact(*connection_, "pool", key);
  return fact ? std::optional(parse_target(fact->value)) : std::nullopt;
}

std::map<std::string, Target> Database::pools() const {
  std::map<std::string, Target> targets;
  for (Rows rows = connection_->query("SELECT name, value FROM facts WHERE kind = 'pool'");
       rows.next();)
    targets[rows.text(0)] = parse_target(rows.text(1));
  return targets;
}

void Database::set_checks(std::span<const Check> checks) {
  const Transaction transaction(*connection_, Transaction::Intent::write);
  for (const Check& check : checks) {
    const Fact fact = fact_of(check);
    revise_fact(*connection_, fact.kind, fact.name, fact.value);
  }
  transaction.commit();
}

std::vector<Check> Database::checks(const std::string& task_key) const {
  std::vector<Check> checks;
  const std::string of_task = "kind = 'check' AND name > ?1 || ' ' AND name < ?1 || '!'";
  for (const Fact& fact : select_facts(*connection_, of_task, task_key)) {
    Check& check = checks.emplace_back(Check{.passed = fact.value == "passed"});
    std::istringstream(fact.name) >> check.task >> check.model >> check.record;
  }
  return checks;
}

void Database::set_verdict(const std::string& model, const std::string& verdict) {
  set_fact(*connection_, "verdict", model, verdict);
}

std::optional<std::string> Database::verdict(const std::string& model) const {
  const std::optional<Fact> fact = find_fact(*connection_, "verdict", model);
  return fact ? std::optional(fact->value) : std::nullopt;
}

void Database::set_tracker_state(const std::string& state) {
  set_fact(*connection_, tracker_kind, "devices", state);
}

std::optional<std::string> Database::tracker_state() const {
  const std::optional<Fact> fact = find_fact(*connection_, tracker_kind, "devices");
  return fact ? std::optional(fact->value) : std::nullopt;
}

std::optional<std::string> Database::verdict(const Target& target,
                                             const std::string& kernels) const {
  if (std::optional<std::string> found = verdict(verdict_key(target, kernels))) return found;
  const std::optional<std::string> former = former_verdict_key(*connection_, target, kernels);
  return former ? verdict(*former) : std::nullopt;
}

}  // namespace hone
