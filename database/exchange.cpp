#include "database/exchange.h"

#include <cerrno>
#include <nlohmann/json.hpp>
#include <sstream>

#include "database/models.h"
#include "database/rows.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/hash.h"
#include "runtime/json.h"
#include "runtime/target_json.h"

namespace hone {
namespace {

using Connection = Database::Connection;
using Json = nlohmann::json;

constexpr int export_version = 1;
constexpr std::string_view facts_part = "facts";

void write_line(std::ostream& lines, const Json& line) {
  lines << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

void write_heading(std::ostream& lines) {
  write_line(lines, {{"type", "hone-export"}, {"version", export_version}});
}

void write_facts(Connection& connection, std::ostream& lines) {
  for (const Fact& fact : select_facts(connection)) {
    write_line(lines, {{"type", "fact"},
                       {"kind", fact.kind},
                       {"name", fact.name},
                       {"revision", fact.revision},
                       {"value", fact.value}});
  }
}

void write_task(const FoundTask& found, std::ostream& lines) {
  const StoredTask& task = found.summary.task;
  write_line(lines, {{"type", "task"},
                     {"key", found.summary.key},
                     {"name", task.name},
                     {"kernel", task.kernel},
                     {"structure_key", found.structure_key},
                     {"sizes", task.sizes},
                     {"conditions", task.conditions},
                     {"target", Json::parse(to_json(task.target))}});
}

void write_trial(const std::string& key, const DatedTrial& dated, std::ostream& lines) {
  const StoredTrial& trial = dated.trial;
  const Measurement& measured = trial.measurement;
  write_line(lines, {{"type", "trial"},
                     {"task", key},
                     {"record", record_id(key, trial.schedule)},
                     {"schedule", trial.schedule},
                     {"is_default", trial.is_default},
                     {"generator", trial.generator},
                     {"device", trial.device},
                     {"failure", to_string(measured.failure)},
                     {"detail", measured.detail},
                     {"samples", measured.samples},
                     {"ratio", measured.ratio},
                     {"confirmed", measured.confirmed},
                     {"time", dated.time}});
}

class Importer {
 public:
  explicit Importer(Connection& connection) : connection_(&connection) {}

  void take(const Json& line) {
    const std::string type = line.at("type");
    if (type == "hone-export") {
      take_heading(line);
    } else if (!has_heading_) {
      throw InputError("this is not what `hone db export` writes: its first line is missing");
    } else if (type == "task") {
      take_task(line);
    } else if (type == "trial") {
      take_trial(line);
    } else if (type == "fact") {
      const Fact fact{line.at("kind"), line.at("name"), line.at("revision"), line.at("value")};
      if (fact.kind == "pool") parse_target(fact.value);
      if (fact.kind == "model") parse_model(fact.value);
      insert_fact(*connection_, fact);
    } else {
      throw InputError("unknown type of line: {}", type);
    }
  }

  bool has_heading() const { return has_heading_; }
  int64_t added() const { return added_; }

 private:
  void take_heading(const Json& line) {
    const int version = line.at("version");
    if (version > export_version) {
      throw InputError(
          "it comes from a newer Hone: its format is version {}, and this Hone reads up to {}",
          version, export_version);
    }
    has_heading_ = true;
  }

  void take_task(const Json& line) {
    const StoredTask task{.name = line.at("name"),
                          .kernel = line.at("kernel"),
                          .sizes = line.at("sizes"),
                          .target = parse_target(line.at("target").dump()),
                          .conditions = line.value("conditions", "")};
    tasks_[line.at("key")] = insert_task(*connection_, task, line.at("structure_key"));
  }

  void take_trial(const Json& line) {
    const auto task = tasks_.find(line.at("task"));
    if (task == tasks_.end()) throw InputError("no earlier line gives this trial's task");
    const std::string cause = line.at("failure");
    const std::optional<Failure> failure = parse_failure(cause);
    if (!failure) throw InputError("unknown cause of failure: {}", cause);
    const Measurement measured{*failure, line.at("detail"), line.at("samples"), line.at("ratio"),
                               line.at("confirmed")};
    const StoredTrial trial{line.at("schedule"), measured, line.at("generator"), line.at("device"),
                            line.at("is_default")};
    if (insert_trial(*connection_, task->second, {trial, line.at("time")})) ++added_;
  }

  Connection* connection_;
  std::map<std::string, TaskRow> tasks_;  ///< By the key in the file.
  bool has_heading_ = false;
  int64_t added_ = 0;
};

}  // namespace

void export_lines(const Database& database, std::ostream& lines) {
  Connection& connection = database.connection();
  const Transaction snapshot(connection, Transaction::Intent::read);
  write_heading(lines);
  write_facts(connection, lines);
  for (const FoundTask& task : select_tasks(connection)) {
    write_task(task, lines);
    const std::string& key = task.summary.key;
    for (const DatedTrial& trial : select_trials(connection, "t.key = ?1", key))
      write_trial(key, trial, lines);
  }
}

int64_t import_lines(Database& database, std::istream& lines, const std::string& source) {
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  Importer importer(database.connection());
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (without_byte_order_mark(line).find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      importer.take(parse_json(line));
    } catch (const Json::exception& error) {
      throw InputError("{}:{}: {}", source, number, message_of(error));
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", source, number, error.what());
    }
  }
  if (lines.bad())
    throw InputError("cannot read {}: {}", source, std::generic_category().message(errno));
  if (!importer.has_heading()) throw InputError("{} is empty", source);
  transaction.commit();
  return importer.added();
}

int64_t merge(Database& database, const Database& other) {
  Connection& connection = database.connection();
  const Transaction transaction(connection, Transaction::Intent::write);
  int64_t added = 0;
  {
    const Transaction snapshot(other.connection(), Transaction::Intent::read);
    for (const Fact& fact : select_facts(other.connection())) insert_fact(connection, fact);
    for (const FoundTask& found : select_tasks(other.connection())) {
      const TaskRow task = insert_task(connection, found.summary.task, found.structure_key);
      for (DatedTrial& trial : select_trials(other.connection(), "t.key = ?1", found.summary.key)) {
        if (insert_trial(connection, task, std::move(trial))) ++added;
      }
    }
  }
  transaction.commit();
  return added;
}

Fingerprints fingerprints(const Database& database) {
  Fingerprints parts;
  for (Rows rows = database.connection().query("SELECT key, fingerprint FROM tasks");
       rows.next();) {
    parts[rows.text(0)] = rows.integer(1);
  }
  std::ostringstream facts;
  write_facts(database.connection(), facts);
  parts[std::string(facts_part)] = static_cast<int64_t>(content_hash(facts.str()).low);
  return parts;
}

Page export_part(const Database& database, const std::string& part, int64_t start, size_t bytes) {
  Connection& connection = database.connection();
  std::ostringstream lines;
  write_heading(lines);
  if (part == facts_part) write_facts(connection, lines);
  for (const FoundTask& task : select_tasks(connection, "t.key = ?1", part))
    write_task(task, lines);
  const std::vector<DatedTrial> trials = select_trials(connection, "t.key = ?1", part);
  for (int64_t next = std::max<int64_t>(start, 0); next < std::ssize(trials); ++next) {
    if (next > start && static_cast<size_t>(lines.tellp()) >= bytes)
      return {std::move(lines).str(), next};
    write_trial(part, trials[next], lines);
  }
  return {std::move(lines).str()};
}

}  // namespace hone
