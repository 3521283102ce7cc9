#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <memory>
#include <sstream>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/json.h"
#include "cli/terminal/table.h"
#include "compiler/backends/compile_kernel.h"
#include "database/exchange.h"
#include "database/upkeep.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/target/json.h"
#include "session/base/output_file.h"
#include "session/remote/sync.h"
#include "session/tuning/replay.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path database;
  FleetRequest fleet;
  std::string argument;
  std::vector<std::string> files;
  bool json = false;
};

Database open_to_read(const Flags& flags) {
  mention_unused_tracker(flags.fleet);
  return open_existing(flags.database);
}

Database open_to_add(const Flags& flags) {
  mention_unused_tracker(flags.fleet);
  return Database::open(flags.database, {.notify = flags.fleet.notify});
}

int report_count(const Flags& flags, const char* field, int64_t count, const char* what) {
  if (flags.json) {
    print_json({{field, count}});
  } else {
    fmt::print("{} {} {}\n", field, count, what);
  }
  return done;
}

std::string label_of(const StoredTask& task) {
  return task.conditions.empty() ? task.name : fmt::format("{} ({})", task.name, task.conditions);
}

int list(const Flags& flags) {
  mention_unused_tracker(flags.fleet);
  Json tasks = Json::array();
  Table table{{"task", "records", "best ms", "speed-up", "best record", "target", "name"}};
  for (const auto& [key, task, records, best] :
       Database::open_read_only(flags.database).tasks(generator_version)) {
    tasks.push_back({{"id", key},
                     {"name", task.name},
                     {"target", describe(task.target)},
                     {"target_details", Json::parse(to_json(task.target))},
                     {"conditions", task.conditions},
                     {"records", records},
                     {"best_ms", best ? Json(1e3 * best->seconds) : Json()},
                     {"best_ratio", best ? Json(best->ratio) : Json()},
                     {"best_record", best ? Json(best->record) : Json()}});
    table.push_back({abbreviated(key), std::to_string(records),
                     best ? fmt::format("{:#.4g}", 1e3 * best->seconds) : "-",
                     best ? fmt::format("{:.2f}", 1 / best->ratio) : "-",
                     best ? abbreviated(best->record) : "-", describe(task.target),
                     label_of(task)});
  }
  if (tasks.empty()) {
    const std::filesystem::path file =
        flags.database.empty() ? default_database_path() : flags.database;
    fmt::print(stderr, "{} {}\n", file.string(),
               exists(file) ? "holds no results" : "does not exist");
  }
  if (flags.json) {
    print_json({{"tasks", tasks}});
  } else {
    print_table(table);
  }
  return done;
}

Json json_of(const Measurement& measured) {
  return {{"failure", to_string(measured.failure)}, {"detail", measured.detail},
          {"ms", 1e3 * median(measured.samples)},   {"ratio", measured.ratio},
          {"confirmed", measured.confirmed},        {"samples", measured.samples}};
}

std::string text_of(const Measurement& measured) {
  if (measured.failure != Failure::none)
    return fmt::format("{}: {}", to_string(measured.failure), measured.detail);
  return fmt::format("{:#.4g} ms, {:.3f} of the default's time{}", 1e3 * median(measured.samples),
                     measured.ratio, measured.confirmed ? ", confirmed" : "");
}

/// A task's id stands for its best record.
Record find_record(const Database& database, const std::string& id) {
  auto found = find_by_id(database, id);
  if (auto* record = std::get_if<Record>(&found)) return std::move(*record);
  const std::optional<Winner> best = database.best(std::get<std::string>(found), generator_version);
  if (!best)
    throw InputError("the task {} has no confirmed record; name one from `hone db export`", id);
  return find_record(database, best->record);
}

Record named_record(const Flags& flags) {
  fetch_results(flags.database, flags.fleet, {.id = flags.argument});
  return find_record(open_existing(flags.database), flags.argument);
}

int show(const Flags& flags) {
  const Record record = named_record(flags);
  const StoredTask& task = record.task;
  const std::string& schedule = record.trials.at(0).schedule;
  Json measurements = Json::array();
  Table table{{"device", "generator", "result"}};
  for (const StoredTrial& trial : record.trials) {
    measurements.push_back(json_of(trial.measurement));
    measurements.back().update({{"device", trial.device}, {"generator", trial.generator}});
    table.push_back({trial.device, std::to_string(trial.generator), text_of(trial.measurement)});
  }
  if (flags.json) {
    print_json({{"id", record.id},
                {"name", task.name},
                {"target", describe(task.target)},
                {"sizes", task.sizes},
                {"conditions", task.conditions},
                {"kernel", task.kernel},
                {"schedule", schedule},
                {"measurements", measurements}});
    return done;
  }
  fmt::print("Record {} of {}{} on {}\n\n{}\n{}\n", record.id, label_of(task),
             dims_text(task.sizes), describe(task.target), task.kernel, schedule);
  print_table(table);
  return done;
}

int replay_record(const Flags& flags) {
  // The database is closed, and the threads that caught it up have ended, before replaying forks.
  const Record record = named_record(flags);
  const Measurement measured = replay(record, flags.fleet);
  if (flags.json) {
    print_json(json_of(measured));
  } else {
    fmt::print("{}\n", text_of(measured));
  }
  return measured.failure == Failure::none ? done : failed;
}

int export_all(const Flags& flags) {
  if (flags.argument.empty() || flags.argument == "-") {
    export_lines(open_to_read(flags), std::cout);
    return done;
  }
  require_place_for_export(flags.argument);
  std::ostringstream lines;
  export_lines(open_to_read(flags), lines);
  write_file(flags.argument, lines.view());
  return done;
}

int import_file(const Flags& flags) {
  std::ifstream file(flags.argument);
  if (flags.argument != "-" && !file)
    throw InputError("cannot read {}: {}", flags.argument, std::strerror(errno));
  Database database = open_to_add(flags);
  const int64_t added =
      import_lines(database, flags.argument == "-" ? std::cin : file, flags.argument);
  database.follow_file();
  return report_count(flags, "added", added, "measurements");
}

int merge_files(const Flags& flags) {
  std::vector<Database> others;
  for (const std::string& file : flags.files) others.push_back(open_existing(file));
  Database database = open_to_add(flags);
  int64_t added = 0;
  for (const Database& other : others) added += merge(database, other);
  database.follow_file();
  return report_count(flags, "added", added, "measurements");
}

int push_all(const Flags& flags) {
  return report_count(flags, "added", push(flags.database, flags.fleet),
                      "measurements to the tracker");
}

int pull_all(const Flags& flags) {
  return report_count(flags, "added", pull(flags.database, flags.fleet), "measurements");
}

int back_up_to_file(const Flags& flags) {
  back_up(open_to_read(flags), flags.argument);
  if (flags.json) print_json({{"file", flags.argument}});
  return done;
}

int prune_records(const Flags& flags) {
  open_existing(flags.database);
  Database database = Database::open(flags.database);
  return report_count(flags, "removed", prune(database, generator_version), "records");
}

int check(const Flags& flags) {
  const std::vector<std::string> problems = find_damage(open_existing(flags.database));
  if (flags.json) {
    print_json({{"problems", problems}});
  } else {
    for (const std::string& problem : problems) fmt::print("{}\n", problem);
    if (problems.empty()) fmt::print("The database is sound\n");
  }
  return problems.empty() ? done : failed;
}

}  // namespace

void add_db(Command hone) {
  const Command db =
      hone.subcommand("db", "Inspect and manage the tuning database", "hone db list");
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const std::string& name, const char* example, const char* summary,
                       int (*action)(const Flags&)) {
    const Command command = db.subcommand(name, summary, "hone db " + name + example);
    add_database_flag(command, flags->database);
    if (action != prune_records && action != check) add_tracker_flags(command, flags->fleet);
    if (action == replay_record) add_priority_flag(command, flags->fleet);
    command.plugin_option();
    if (action != export_all) add_json_flag(command, flags->json);
    command.action([flags, action] { return action(*flags); });
    return command;
  };
  const char* id_help = "The start of a record's id, or of a task's for its best record";
  add("list", "", "List the tasks, with their best times", list);
  add("show", " 3fa2c1", "Print a record's kernel, schedule and measurements", show)
      .option("ID", "ID", flags->argument, id_help)
      .required();
  add("replay", " 3fa2c1", "Build, check and time a record again", replay_record)
      .option("ID", "ID", flags->argument, id_help)
      .required();
  add("export", " -o results.jsonl", "Write everything as JSON Lines", export_all)
      .option("-o,--output", "FILE", flags->argument,
              "Written whole or not at all; by default, standard output");
  add("import", " results.jsonl", "Add what `hone db export` wrote", import_file)
      .option("FILE", "FILE", flags->argument, "Or - for standard input")
      .required();
  add("merge", " lab.db", "Add the contents of other databases", merge_files)
      .option("FILE", "FILE", flags->files, "They are not changed")
      .required();
  add("push", " --tracker lab:7463", "Send everything to the tracker", push_all);
  add("pull", " --tracker lab:7463", "Fetch everything from the tracker", pull_all);
  add("backup", " copy.db", "Write a consistent copy, even while tuners run", back_up_to_file)
      .option("FILE", "FILE", flags->argument, "The copy")
      .required();
  add("prune", "", "Keep only each task's best, default and wrong records", prune_records);
  add("check", "", "Look for damage", check);
  db.action([]() -> int {
    throw InputError("say what to do, as in `hone db list`; see `hone db --help`");
  });
}

}  // namespace hone::cli
