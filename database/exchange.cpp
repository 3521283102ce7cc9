#include "database/exchange.h"

#include <cerrno>
#include <nlohmann/json.hpp>
#include <sstream>

#include "database/batched_writer.h"
#include "database/benchmarks.h"
#include "database/decisions.h"
#include "database/models.h"
#include "database/rows.h"
#include "database/upgrade.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

using Connection = Database::Connection;
using Json = nlohmann::json;

constexpr int export_version = 2;
constexpr int first_version_with_end = 2;

/// Writes an export: a heading, the entries, and an end mark that counts them.
class Exporter {
 public:
  explicit Exporter(std::ostream& lines) : lines_(&lines) {
    write_line({{"type", "hone-export"}, {"version", export_version}});
  }

  void write(const Fact& fact) {
    write_entry({{"type", "fact"},
                 {"kind", fact.kind},
                 {"name", fact.name},
                 {"revision", fact.revision},
                 {"value", fact.value}});
  }

  void write(const FoundTask& found) {
    const StoredTask& task = found.summary.task;
    write_entry({{"type", "task"},
                 {"key", found.summary.key},
                 {"name", task.name},
                 {"kernel", task.kernel},
                 {"structure_key", found.structure_key},
                 {"sizes", task.sizes},
                 {"conditions", task.conditions},
                 {"target", Json::parse(to_json(task.target))}});
  }

  void write(const std::string& task_key, const DatedTrial& dated) {
    const StoredTrial& trial = dated.trial;
    const Measurement& measured = trial.measurement;
    write_entry({{"type", "trial"},
                 {"task", task_key},
                 {"record", record_id(task_key, trial.schedule)},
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

  void finish() { write_line({{"type", "end"}, {"entries", entries_}}); }

 private:
  void write_line(const Json& line) {
    *lines_ << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  }

  void write_entry(const Json& line) {
    write_line(line);
    ++entries_;
  }

  std::ostream* lines_;
  int64_t entries_ = 0;
};

/// Reads one export, or several that were joined.
class Importer {
 public:
  enum class Pass : uint8_t { check, store };

  Importer(Connection& connection, Pass pass)
      : connection_(&connection), writer_(connection), pass_(pass) {}

  /// Returns how many measurements were new.
  int64_t read(std::istream& lines, const std::string& source) {
    int64_t number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      if (without_byte_order_mark(line).find_first_not_of(" \t\r") == std::string::npos) continue;
      try {
        take(parse_json(line));
      } catch (const Json::exception& error) {
        throw InputError("{}:{}: {}", source, number, message_of(error));
      } catch (const InputError& error) {
        throw InputError("{}:{}: {}", source, number, error.what());
      }
      writer_.commit_if_full();
    }
    if (lines.bad())
      throw InputError("cannot read {}: {}", source, std::generic_category().message(errno));
    if (version_ == 0) throw InputError("{} is empty", source);
    if (lacks_end())
      throw InputError("{} is truncated: it stops at line {}, with no end mark", source, number);
    if (has_former_keys_) post([this] { follow_former_keys(*connection_); });
    writer_.commit();
    return added_;
  }

 private:
  bool lacks_end() const { return is_open_ && version_ >= first_version_with_end; }

  void post(std::function<void()> write) {
    ++entries_;
    if (pass_ == Pass::store) writer_.post(std::move(write));
  }

  void take(const Json& line) {
    const std::string type = line.at("type");
    if (type == "hone-export") {
      take_heading(line);
    } else if (!is_open_) {
      throw InputError("this is not what `hone db export` writes: {}",
                       version_ == 0 ? "its first line is missing" : "it goes on after its end");
    } else if (type == "task") {
      take_task(line);
    } else if (type == "trial") {
      take_trial(line);
    } else if (type == "fact") {
      take_fact(line);
    } else if (type == "end") {
      take_end(line);
    } else {
      throw InputError("unknown type of line: {}", type);
    }
  }

  void take_heading(const Json& line) {
    if (lacks_end())
      throw InputError("the export before this line is truncated: it has no end mark");
    version_ = line.at("version");
    if (version_ < 1) throw InputError("no export has the version {}", version_);
    if (version_ > export_version) {
      throw InputError(
          "it comes from a newer Hone: its format is version {}, and this Hone reads up to {}",
          version_, export_version);
    }
    is_open_ = true;
    entries_ = 0;
  }

  void take_end(const Json& line) {
    if (const int64_t written = line.at("entries"); entries_ < written)
      throw InputError("lines are missing: the export had {} entries, and has {}", written,
                       entries_);
    is_open_ = false;
  }

  void take_fact(const Json& line) {
    const Fact fact{line.at("kind"), line.at("name"), line.at("revision"), line.at("value")};
    if (fact.kind == "pool") parse_target(fact.value);
    if (fact.kind == "model") parse_model(fact.value);
    verify_decisions(fact.kind, fact.value);
    verify_benchmarks(fact.kind, fact.value);
    post([this, fact] { insert_fact(*connection_, fact); });
  }

  void take_task(const Json& line) {
    const StoredTask task{.name = line.at("name"),
                          .kernel = line.at("kernel"),
                          .sizes = line.at("sizes"),
                          .target = parse_target(line.at("target").dump()),
                          .conditions = line.value("conditions", "")};
    const std::string structure_key = line.at("structure_key");
    const std::string key = line.at("key");
    TaskRow* row = &tasks_[key];
    has_former_keys_ |= key != task_key(task);
    post([=, this] {
      *row = insert_task(*connection_, task, structure_key);
      note_former_key(*connection_, *row, key, task.target);
    });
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
    post([this, task, dated = DatedTrial{trial, line.at("time")}] {
      if (insert_trial(*connection_, task->second, dated)) ++added_;
    });
  }

  Connection* connection_;
  BatchedWriter writer_;
  Pass pass_;
  std::map<std::string, TaskRow> tasks_;  ///< By the key in the file.
  int version_ = 0;                       ///< Of the last heading.
  bool is_open_ = false;                  ///< Between a heading and its end mark.
  int64_t entries_ = 0;                   ///< Since the last heading.
  bool has_former_keys_ = false;
  int64_t added_ = 0;
};

}  // namespace

void export_lines(const Database& database, std::ostream& lines) {
  Connection& connection = database.connection();
  const Transaction snapshot(connection, Transaction::Intent::read);
  Exporter exporter(lines);
  for (const Fact& fact : select_facts(connection)) exporter.write(fact);
  for (const FoundTask& task : select_tasks(connection)) {
    exporter.write(task);
    const std::string& key = task.summary.key;
    for (const DatedTrial& trial : select_trials(connection, "t.key = ?1", key))
      exporter.write(key, trial);
  }
  exporter.finish();
}

int64_t import_lines(Database& database, std::istream& lines, const std::string& source) {
  const std::streampos start = lines.tellg();
  if (start == -1) {  // A pipe cannot be read twice.
    std::stringstream copy;
    copy << lines.rdbuf();
    copy.clear();
    return import_lines(database, copy, source);
  }
  Importer(database.connection(), Importer::Pass::check).read(lines, source);
  lines.clear();
  lines.seekg(start);
  return Importer(database.connection(), Importer::Pass::store).read(lines, source);
}

int64_t merge(Database& database, const Database& other) {
  Connection& connection = database.connection();
  BatchedWriter writer(connection);
  TaskRow row;
  int64_t added = 0;
  for (const Fact& fact : select_facts(other.connection()))
    writer.post([&, fact] { insert_fact(connection, fact); });
  for (const FoundTask& task : select_tasks(other.connection())) {
    writer.post(
        [&, task] { row = insert_task(connection, task.summary.task, task.structure_key); });
    for (DatedTrial& dated : select_trials(other.connection(), "t.key = ?1", task.summary.key)) {
      writer.post([&, trial = std::move(dated)] {
        if (insert_trial(connection, row, trial)) ++added;
      });
      writer.commit_if_full();
    }
  }
  writer.post([&] { copy_former_keys(connection, other.connection()); });
  writer.commit();
  return added;
}

Page export_excerpt(const Database& database, const Excerpt& excerpt, size_t bytes) {
  Connection& connection = database.connection();
  const Transaction snapshot(connection, Transaction::Intent::read);
  std::ostringstream lines;
  Exporter exporter(lines);
  auto row = excerpt.rows.begin();
  if (const std::optional<Fact> fact = select_fact(connection, excerpt.part)) exporter.write(*fact);
  for (FoundTask& task : select_tasks(connection, "t.key = ?1", excerpt.part)) {
    if (!excerpt.name.empty()) task.summary.task.name = excerpt.name;
    exporter.write(task);
    const auto start = lines.tellp();
    for (; row != excerpt.rows.end() && static_cast<size_t>(lines.tellp() - start) < bytes; ++row) {
      const std::string ids = fmt::format("[{}, {}]", *row, task.id);
      for (const DatedTrial& trial :
           select_trials(connection, "m.id = ?1 ->> 0 AND t.id = ?1 ->> 1", ids))
        exporter.write(excerpt.part, trial);
    }
  }
  exporter.finish();
  return {std::move(lines).str(), excerpt.rows.end() - row};
}

}  // namespace hone
