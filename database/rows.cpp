#include "database/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "runtime/base/error.h"
#include "runtime/base/hash.h"
#include "runtime/target/identity.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

std::map<std::string, int64_t> parse_sizes(const std::string& text) {
  std::map<std::string, int64_t> sizes;
  std::istringstream stream(text);
  for (std::string name; std::getline(stream >> std::ws, name, '=');) stream >> sizes[name];
  return sizes;
}

/// A JSON array, in the shortest digits that read back exactly.
std::string samples_text(const std::vector<double>& samples) {
  return fmt::format("[{}]", fmt::join(samples, ","));
}

std::vector<double> parse_samples(const std::string& text) {
  std::vector<double> samples;
  const char* end = text.data() + text.size();
  for (const char* separator = text.data(); end - separator > 2;) {
    separator = std::from_chars(separator + 1, end, samples.emplace_back()).ptr;
  }
  return samples;
}

/// Neither JSON nor SQLite holds a NaN, and a ratio that is not positive would win for ever.
void make_storable(Measurement& measurement) {
  std::erase_if(measurement.samples, [](double sample) { return !std::isfinite(sample); });
  if (!std::isfinite(measurement.ratio) || measurement.ratio <= 0) {
    measurement.ratio = 0;
    measurement.confirmed = false;
  }
}

}  // namespace

std::string key_of_text(const std::string& text) { return to_string(content_hash(text)); }

std::string sizes_text(const std::map<std::string, int64_t>& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, size);
  return text;
}

int64_t hash_of(const std::string& record_id, const StoredTrial& trial) {
  const Measurement& measured = trial.measurement;
  const std::string content =
      fmt::format("{} {} {} {} {} {} {} {}", record_id, trial.generator, trial.is_default,
                  to_string(measured.failure), measured.confirmed, measured.ratio,
                  samples_text(measured.samples), trial.device);
  return static_cast<int64_t>(content_hash(content).low);
}

TaskRow insert_task(Database::Connection& connection, const StoredTask& task,
                    const std::string& structure_key) {
  const std::string key = task_key(task);
  const std::string target = to_json(task.target);
  connection.change("INSERT OR IGNORE INTO targets (json) VALUES (?1)", target);
  connection.change(
      "INSERT INTO tasks (key, name, target, sizes, kernel_key, structure_key, kernel, conditions, "
      "identity) VALUES (?1, ?2, (SELECT id FROM targets WHERE json = ?3), ?4, ?5, ?6, ?7, ?8, ?9) "
      "ON CONFLICT (key) DO UPDATE SET name = excluded.name WHERE excluded.name < name",
      key, task.name, target, sizes_text(task.sizes), key_of_text(task.kernel), structure_key,
      task.kernel, task.conditions, identity_of(task.target));
  connection.change(
      "UPDATE tasks SET target = (SELECT id FROM targets WHERE json = ?2) "
      "WHERE key = ?1 AND ?2 < (SELECT json FROM targets WHERE id = tasks.target)",
      key, target);
  return {connection.integer("SELECT id FROM tasks WHERE key = ?1", key), key};
}

bool insert_trial(Database::Connection& connection, const TaskRow& task, DatedTrial dated) {
  make_storable(dated.trial.measurement);
  const StoredTrial& trial = dated.trial;
  const Measurement& measured = trial.measurement;
  const std::string uid = record_id(task.key, trial.schedule);
  const int64_t hash = hash_of(uid, trial);

  const int64_t new_records =
      connection.change("INSERT OR IGNORE INTO records (uid, task, schedule) VALUES (?1, ?2, ?3)",
                        uid, task.id, trial.schedule);
  const int64_t record = connection.integer("SELECT id FROM records WHERE uid = ?1", uid);
  const int64_t new_measurements = connection.change(
      "INSERT OR IGNORE INTO measurements (record, hash, generator, device, is_default, failure, "
      "detail, confirmed, ratio, seconds, samples, time) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
      record, hash, trial.generator, trial.device, trial.is_default, to_string(measured.failure),
      measured.detail, measured.confirmed, measured.ratio, median(measured.samples),
      samples_text(measured.samples), dated.time);
  if (new_measurements == 0) return false;

  // SQLite has no exclusive or.
  connection.change(
      "UPDATE tasks SET records = records + ?2, "
      "fingerprint = (fingerprint | ?3) & ~(fingerprint & ?3) WHERE id = ?1",
      task.id, new_records, hash);
  if (measured.confirmed || measured.failure != Failure::none)
    update_standing(connection, record, trial.generator);
  return true;
}

void update_standing(Database::Connection& connection, int64_t record, int generator) {
  std::vector<double> ratios;
  std::vector<double> seconds;
  bool is_wrong = false;
  bool has_failed = false;
  for (Rows rows = connection.query("SELECT failure, confirmed, ratio, seconds FROM measurements "
                                    "WHERE record = ?1 AND generator = ?2",
                                    record, generator);
       rows.next();) {
    const Failure failure = parse_failure(rows.text(0)).value_or(Failure::interrupted);
    is_wrong |= failure == Failure::wrong_result;
    has_failed |= is_fault(failure);
    if (failure == Failure::none && rows.integer(1) != 0) {
      ratios.push_back(rows.real(2));
      seconds.push_back(rows.real(3));
    }
  }
  if (ratios.empty() && !has_failed) return;
  // A crash may be the machine's doing, so a confirmed run outweighs it. Nothing outweighs a wrong
  // result.
  const bool barred = is_wrong || ratios.empty();
  connection.change(
      "INSERT OR REPLACE INTO standings (record, generator, task, barred, ratio, seconds) "
      "SELECT id, ?2, task, ?3, ?4, ?5 FROM records WHERE id = ?1",
      record, generator, barred, median(ratios), median(seconds));
}

Fact fact_of(const Check& check) {
  return {.kind = "check",
          .name = fmt::format("{} {} {}", check.task, check.model, check.record),
          .value = check.passed ? "passed" : "failed"};
}

void insert_fact(Database::Connection& connection, const Fact& fact) {
  connection.change(
      "INSERT INTO facts (kind, name, revision, value) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT (kind, name) DO UPDATE SET revision = ?3, value = ?4 WHERE (?3, ?4) > "
      "(revision, value)",
      fact.kind, fact.name, fact.revision, fact.value);
}

void revise_fact(Database::Connection& connection, const std::string& kind, const std::string& name,
                 const std::string& value) {
  const std::optional<Fact> old = find_fact(connection, kind, name);
  if (!old || old->value != value)
    insert_fact(connection, {kind, name, old ? old->revision + 1 : 1, value});
}

std::vector<FoundTask> select_tasks(Database::Connection& connection, const std::string& condition,
                                    const std::string& value) {
  std::vector<FoundTask> tasks;
  std::map<int64_t, Target> targets;
  Rows rows = connection.query(
      "SELECT t.id, t.structure_key, t.key, t.name, t.kernel, t.sizes, t.records, g.id, g.json, "
      "t.conditions FROM tasks t JOIN targets g ON g.id = t.target WHERE " +
          condition + " ORDER BY t.name, t.key",
      value);
  while (rows.next()) {
    const auto [target, is_new] = targets.try_emplace(rows.integer(7));
    if (is_new) target->second = parse_target(rows.text(8));
    StoredTask task{.name = rows.text(3),
                    .kernel = rows.text(4),
                    .sizes = parse_sizes(rows.text(5)),
                    .target = target->second,
                    .conditions = rows.text(9)};
    tasks.push_back(
        {rows.integer(0), rows.text(1), {rows.text(2), std::move(task), rows.integer(6)}});
  }
  return tasks;
}

std::vector<DatedTrial> select_trials(Database::Connection& connection,
                                      const std::string& condition, const std::string& value) {
  std::vector<DatedTrial> trials;
  Rows rows = connection.query(
      "SELECT r.schedule, m.failure, m.detail, m.samples, m.ratio, m.confirmed, m.generator, "
      "m.device, m.is_default, m.time FROM tasks t JOIN records r ON r.task = t.id "
      "JOIN measurements m ON m.record = r.id WHERE " +
          condition + " ORDER BY m.id",
      value);
  while (rows.next()) {
    const std::optional<Failure> failure = parse_failure(rows.text(1));
    if (!failure) {
      throw InputError("{} holds an unknown cause of failure: {}", connection.path().string(),
                       rows.text(1));
    }
    Measurement measured{*failure, rows.text(2), parse_samples(rows.text(3)), rows.real(4),
                         rows.integer(5) != 0};
    StoredTrial trial{rows.text(0), std::move(measured), static_cast<int>(rows.integer(6)),
                      rows.text(7), rows.integer(8) != 0};
    trials.push_back({std::move(trial), rows.real(9)});
  }
  return trials;
}

std::vector<Fact> select_facts(Database::Connection& connection) {
  return select_facts(connection, fmt::format("kind NOT IN (?1, '{}')", tracker_kind), pruned_kind);
}

std::vector<Fact> select_facts(Database::Connection& connection, const std::string& condition,
                               const std::string& value) {
  std::vector<Fact> facts;
  Rows rows = connection.query(
      "SELECT kind, name, revision, value FROM facts WHERE " + condition + " ORDER BY kind, name",
      value);
  while (rows.next()) facts.push_back({rows.text(0), rows.text(1), rows.integer(2), rows.text(3)});
  return facts;
}

std::optional<Fact> select_fact(Database::Connection& connection, const std::string& part) {
  const size_t separator = part.find(Fact::separator);
  const std::string kind = part.substr(0, separator);
  if (separator == std::string::npos || kind == pruned_kind || kind == tracker_kind)
    return std::nullopt;
  return find_fact(connection, kind, part.substr(separator + 1));
}

std::optional<Fact> find_fact(Database::Connection& connection, const std::string& kind,
                              const std::string& name) {
  Rows rows = connection.query("SELECT revision, value FROM facts WHERE kind = ?1 AND name = ?2",
                               kind, name);
  if (!rows.next()) return std::nullopt;
  return Fact{kind, name, rows.integer(0), rows.text(1)};
}

}  // namespace hone
