#include "database/upgrade.h"

#include <nlohmann/json.hpp>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/json.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

using Connection = Database::Connection;
using Json = nlohmann::json;

void rekey(Connection& connection, const FoundTask& found) {
  const TaskSummary& old = found.summary;
  const std::vector<DatedTrial> trials = select_trials(connection, "t.key = ?1", old.key);
  int64_t damage = connection.integer("SELECT fingerprint FROM tasks WHERE id = ?1", found.id);
  connection.change("DELETE FROM records WHERE task = ?1", found.id);
  connection.change("DELETE FROM tasks WHERE id = ?1", found.id);

  const TaskRow task = insert_task(connection, old.task, found.structure_key);
  note_former_key(connection, task, old.key, old.task.target);
  for (const DatedTrial& dated : trials) {
    damage ^= hash_of(record_id(old.key, dated.trial.schedule), dated.trial);
    insert_trial(connection, task, dated);
  }
  // Records that were edited by hand must not pass `hone db check` for having been upgraded.
  const int64_t fingerprint =
      connection.integer("SELECT fingerprint FROM tasks WHERE id = ?1", task.id);
  connection.change("UPDATE tasks SET fingerprint = ?2 WHERE id = ?1", task.id,
                    fingerprint ^ damage);
}

struct FormerKey {
  std::string present;
  std::string target;  ///< As JSON.
};

std::optional<FormerKey> find_former_key(Connection& connection, const std::string& key) {
  // An export that was edited may give one task the key of another.
  Rows rows = connection.query(
      "SELECT task, target FROM former_keys "
      "WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.key = ?1)",
      key);
  return rows.next() ? std::optional(FormerKey{rows.text(0), rows.text(1)}) : std::nullopt;
}

void rekey_model(Connection& connection, Json& model) {
  for (Json& part : model.at("tasks")) {
    if (const auto former = find_former_key(connection, part.at("key")))
      part["key"] = former->present;
  }
}

/// A verdict's name hashes kernels that the database may lack, so the name stays, and the verdict
/// gains the target that went into it.
void rekey_verdict(Connection& connection, Json& verdict) {
  const Json rejections = verdict.at("rejections");
  for (const auto& [key, schedules] : rejections.items()) {
    const std::optional<FormerKey> former = find_former_key(connection, key);
    if (!former) continue;
    verdict["rejections"].erase(key);
    verdict["rejections"][former->present] = schedules;
    verdict["former_target"] = former->target;
  }
}

/// Nothing if the fact names no former key.
std::optional<Fact> rekeyed(Connection& connection, Fact fact) try {
  const Json before = parse_json(fact.value);
  Json after = before;
  if (fact.kind == "model") rekey_model(connection, after);
  if (fact.kind == "verdict") rekey_verdict(connection, after);
  if (after == before) return std::nullopt;
  fact.value = after.dump();
  if (fact.kind == "model") fact.name = key_of_text(fact.value);
  return fact;
} catch (const InputError&) {  // A damaged fact is for its reader to report.
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace

bool has_former_tasks(Connection& connection) {
  return connection.query("SELECT 1 FROM tasks WHERE identity = ''").next();
}

void rekey_former_tasks(Connection& connection) {
  for (const FoundTask& found : select_tasks(connection, "t.identity = ?1", ""))
    rekey(connection, found);
  follow_former_keys(connection);
}

void note_former_key(Connection& connection, const TaskRow& task, const std::string& key,
                     const Target& target) {
  if (key == task.key) return;
  connection.change("INSERT OR IGNORE INTO former_keys (key, task, target) VALUES (?1, ?2, ?3)",
                    key, task.key, to_json(target));
}

void follow_former_keys(Connection& connection) {
  for (const Fact& fact : select_facts(connection)) {
    const std::optional<Fact> present = rekeyed(connection, fact);
    if (!present) continue;
    connection.change("DELETE FROM facts WHERE kind = ?1 AND name = ?2", fact.kind, fact.name);
    insert_fact(connection, *present);
  }
}

void copy_former_keys(Connection& connection, Connection& other) {
  for (Rows rows = other.query("SELECT key, task, target FROM former_keys"); rows.next();) {
    connection.change(
        "INSERT OR IGNORE INTO former_keys (key, task, target) "
        "SELECT ?1, key, ?3 FROM tasks WHERE key = ?2",
        rows.text(0), rows.text(1), rows.text(2));
  }
}

std::optional<std::string> former_verdict_key(Connection& connection, const Target& target,
                                              const std::string& kernels) {
  Rows rows = connection.query(
      "SELECT name, value ->> 'former_target' AS target FROM facts "
      "WHERE kind = 'verdict' AND json_valid(value) AND target NOT NULL "
      "ORDER BY target = ?1 DESC, name",
      to_json(target));
  while (rows.next()) {
    if (rows.text(0) == key_of_text(rows.text(1) + kernels) &&
        verdict_key(parse_target(rows.text(1)), kernels) == verdict_key(target, kernels)) {
      return rows.text(0);
    }
  }
  return std::nullopt;
}

std::vector<IdMatch> find_former_ids(Connection& connection, const std::string& prefix) {
  std::set<IdMatch> matches;
  Rows rows = connection.query(
      "SELECT f.key, t.key, r.uid, r.schedule FROM former_keys f JOIN tasks t ON t.key = f.task "
      "JOIN records r ON r.task = t.id");
  while (rows.next()) {
    if (rows.text(0).starts_with(prefix)) matches.emplace(rows.text(1), "");
    if (record_id(rows.text(0), rows.text(3)).starts_with(prefix))
      matches.emplace(rows.text(1), rows.text(2));
  }
  return {matches.begin(), matches.end()};
}

}  // namespace hone
