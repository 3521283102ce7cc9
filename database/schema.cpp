#include "database/schema.h"

#include <array>

#include "database/upgrade.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr int application_id = 0x486f6e65;  // "Hone"

// Step N takes a file from version N to N + 1. A step that has been released never changes.
// docs/database.md describes the columns.
constexpr std::array steps{R"sql(
CREATE TABLE targets (
  id INTEGER PRIMARY KEY,
  json TEXT NOT NULL UNIQUE
);

CREATE TABLE tasks (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  target INTEGER NOT NULL REFERENCES targets,
  sizes TEXT NOT NULL,
  conditions TEXT NOT NULL,
  kernel_key TEXT NOT NULL,
  structure_key TEXT NOT NULL,
  records INTEGER NOT NULL DEFAULT 0,
  fingerprint INTEGER NOT NULL DEFAULT 0,
  kernel TEXT NOT NULL
);
CREATE INDEX tasks_by_kernel ON tasks (kernel_key);
CREATE INDEX tasks_by_structure ON tasks (structure_key, target);

CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  uid TEXT NOT NULL UNIQUE,
  task INTEGER NOT NULL REFERENCES tasks,
  schedule TEXT NOT NULL
);
CREATE INDEX records_by_task ON records (task);

CREATE TABLE measurements (
  id INTEGER PRIMARY KEY,
  record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
  hash INTEGER NOT NULL,
  generator INTEGER NOT NULL,
  device TEXT NOT NULL,
  is_default INTEGER NOT NULL,
  failure TEXT NOT NULL,
  detail TEXT NOT NULL,
  confirmed INTEGER NOT NULL,
  ratio REAL NOT NULL,
  seconds REAL NOT NULL,
  samples TEXT NOT NULL,
  time REAL NOT NULL,
  UNIQUE (record, hash)
);

CREATE TABLE standings (
  record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
  generator INTEGER NOT NULL,
  task INTEGER NOT NULL REFERENCES tasks,
  barred INTEGER NOT NULL,
  ratio REAL NOT NULL,
  seconds REAL NOT NULL,
  PRIMARY KEY (record, generator)
) WITHOUT ROWID;
CREATE INDEX standings_by_rank ON standings (task, barred, generator, ratio);

CREATE TABLE facts (
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  revision INTEGER NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (kind, name)
) WITHOUT ROWID;

CREATE VIEW trials AS
SELECT t.name AS task, t.key AS task_key, g.json ->> 'cpu' AS cpu, g.json ->> 'threads' AS threads,
       g.json ->> '$.gpu.name' AS gpu,
       r.uid AS record, m.generator, m.device, m.is_default, m.failure, m.detail, m.confirmed,
       m.ratio, 1000 * m.seconds AS ms, m.time, r.schedule
FROM measurements m JOIN records r ON r.id = m.record JOIN tasks t ON t.id = r.task
     JOIN targets g ON g.id = t.target;

CREATE VIEW best AS
SELECT t.name AS task, t.key AS task_key, g.json ->> 'cpu' AS cpu, g.json ->> 'threads' AS threads,
       g.json ->> '$.gpu.name' AS gpu,
       r.uid AS record, s.generator, s.ratio, 1000 * s.seconds AS ms, r.schedule
FROM tasks t JOIN targets g ON g.id = t.target
     JOIN standings s ON (s.record, s.generator) = (
       SELECT c.record, c.generator FROM standings c JOIN records ON records.id = c.record
       WHERE c.task = t.id AND c.barred = 0 AND NOT EXISTS (
         SELECT 1 FROM standings b WHERE b.record = c.record AND b.barred AND b.generator > c.generator)
       ORDER BY c.generator DESC, c.ratio, records.uid LIMIT 1)
     JOIN records r ON r.id = s.record;
)sql",
                           R"sql(
ALTER TABLE tasks ADD COLUMN identity TEXT NOT NULL DEFAULT '';
CREATE INDEX tasks_by_identity ON tasks (identity);

CREATE TABLE former_keys (
  key TEXT PRIMARY KEY,
  task TEXT NOT NULL REFERENCES tasks (key),
  target TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX former_keys_by_task ON former_keys (task);
)sql"};

constexpr int present_version = steps.size();

}  // namespace

int schema_version_of(Database::Connection& connection) {
  Rows file = connection.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
      "FROM pragma_application_id, pragma_user_version");
  file.next();
  const int64_t version = file.integer(1);
  if (file.integer(0) == 0 && version == 0 && file.integer(2) == 0) return 0;
  if (file.integer(0) != application_id || version < 1) {
    throw InputError("{} is not a tuning database", connection.path().string());
  }
  if (version > present_version) {
    throw InputError(
        "{} comes from a newer Hone: its format is version {}, and this Hone reads up to {}",
        connection.path().string(), version, present_version);
  }
  return static_cast<int>(version);
}

bool is_up_to_date(Database::Connection& connection) {
  return schema_version_of(connection) == present_version && !has_former_tasks(connection);
}

void migrate(Database::Connection& connection) {
  connection.execute("PRAGMA foreign_keys = ON");
  if (is_up_to_date(connection)) return;
  const Transaction transaction(connection, Transaction::Intent::write);
  // Another process may have come first.
  for (int version = schema_version_of(connection); version < present_version; ++version) {
    connection.execute(steps.at(version));
  }
  rekey_former_tasks(connection);
  connection.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 application_id, present_version));
  transaction.commit();
}

}  // namespace hone
