#include "database/parts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "database/rows.h"
#include "database/upgrade.h"
#include "runtime/base/hash.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

using Connection = Database::Connection;

std::vector<Fact> models_named(Connection& connection, const std::string& name) {
  return select_facts(connection, "kind = 'model' AND value ->> 'name' = ?1", name);
}

std::optional<std::string> task_with_id(const Database& database, const std::string& prefix) try {
  const auto found = find_by_id(database, prefix);
  const auto* record = std::get_if<Record>(&found);
  return record != nullptr ? task_key(record->task) : std::get<std::string>(found);
} catch (const InputError&) {  // The other database may have it.
  return std::nullopt;
}

std::set<std::string> parts_in(const Database& database, const Scope& scope) {
  Connection& connection = database.connection();
  std::set<std::string> parts = scope.parts;
  const auto add_all = [&](Rows rows) {
    while (rows.next()) parts.insert(rows.text(0));
  };
  if (scope.everything) {
    add_all(connection.query("SELECT key FROM tasks"));
    for (const Fact& fact : select_facts(connection)) parts.insert(fact.part());
  }
  for (const std::string& kernel : scope.kernels)
    add_all(connection.query("SELECT key FROM tasks WHERE kernel_key = ?1", kernel));
  for (const std::string& name : scope.models) {
    for (const Fact& fact :
         select_facts(connection, "kind = 'mixes' AND value ->> 'model' = ?1", name))
      parts.insert(fact.part());
    for (const Fact& fact :
         select_facts(connection, "kind = 'benchmark' AND value ->> 'name' = ?1", name))
      parts.insert(fact.part());
    for (const Fact& fact : models_named(connection, name)) {
      parts.insert(fact.part());
      for (const StoredModel::Part& part : parse_model(fact.value).parts) parts.insert(part.task);
    }
  }
  if (!scope.id.empty()) {
    if (const std::optional<std::string> task = task_with_id(database, scope.id))
      parts.insert(*task);
  }
  return parts;
}

std::optional<int64_t> fingerprint_of_fact(Connection& connection, const std::string& part) {
  const std::optional<Fact> fact = select_fact(connection, part);
  if (!fact) return std::nullopt;
  return static_cast<int64_t>(content_hash(fmt::format("{} {}", fact->revision, fact->value)).low);
}

std::optional<int64_t> fingerprint_of_task(const Database& database, const std::string& key,
                                           bool with_pruned) {
  Connection& connection = database.connection();
  if (with_pruned && find_fact(connection, pruned_kind, key)) {
    int64_t fingerprint = 0;
    for (const auto& [hash, row] : measurement_rows(database, key)) fingerprint ^= hash;
    return fingerprint;
  }
  Rows task = connection.query("SELECT fingerprint FROM tasks WHERE key = ?1", key);
  return task.next() ? std::optional(task.integer(0)) : std::nullopt;
}

}  // namespace

std::string part_of_pool(const std::string& key) { return Fact{"pool", key}.part(); }

std::string part_of_check(const Check& check) { return fact_of(check).part(); }

std::set<std::string> parts_of_verdict(const Database& database, const Target& target,
                                       const std::string& kernels) {
  Target unpriced = target;
  unpriced.prices.clear();
  const std::string former = former_verdict_key(database.connection(), target, kernels)
                                 .value_or(key_of_text(to_json(unpriced) + kernels));
  return {Fact{"verdict", verdict_key(target, kernels)}.part(), Fact{"verdict", former}.part()};
}

std::vector<std::string> parts_of_model(const Database& database, const std::string& name,
                                        const std::set<std::string>& tasks,
                                        const std::set<SourceText>& sources) {
  const auto is_allowed = [&](const StoredModel::Part& part) {
    return tasks.contains(part.task) &&
           (part.sources == SourceText() || sources.contains(part.sources));
  };
  std::vector<std::string> parts;
  for (const Fact& fact : models_named(database.connection(), name)) {
    if (std::ranges::all_of(parse_model(fact.value).parts, is_allowed))
      parts.push_back(fact.part());
  }
  return parts;
}

bool is_task(const std::string& part) { return part.find(Fact::separator) == std::string::npos; }

std::string kernel_key(const std::string& text) { return key_of_text(text); }

std::map<std::string, int64_t> fingerprints(const Database& database, const Scope& scope) {
  const Transaction snapshot(database.connection(), Transaction::Intent::read);
  std::map<std::string, int64_t> found;
  for (const std::string& part : parts_in(database, scope)) {
    const std::optional<int64_t> fingerprint =
        is_task(part) ? fingerprint_of_task(database, part, !scope.everything)
                      : fingerprint_of_fact(database.connection(), part);
    if (fingerprint) found[part] = *fingerprint;
  }
  return found;
}

std::map<int64_t, int64_t> measurement_rows(const Database& database, const std::string& task_key) {
  Connection& connection = database.connection();
  std::map<int64_t, int64_t> found;
  for (Rows rows = connection.query(
           "SELECT hash.value FROM facts f, json_each(f.value) hash WHERE kind = ?1 AND name = ?2",
           pruned_kind, task_key);
       rows.next();) {
    found[rows.integer(0)] = pruned_row;
  }
  for (Rows rows =
           connection.query("SELECT m.hash, m.id FROM tasks t JOIN records r ON r.task = t.id "
                            "JOIN measurements m ON m.record = r.id WHERE t.key = ?1",
                            task_key);
       rows.next();) {
    found[rows.integer(0)] = rows.integer(1);
  }
  return found;
}

void remember_pruned(Database& database, const std::string& task_key,
                     const std::vector<int64_t>& hashes) {
  revise_fact(database.connection(), pruned_kind, task_key, nlohmann::json(hashes).dump());
}

}  // namespace hone
