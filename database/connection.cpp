#include "database/connection.h"

#include <sqlite3.h>

#include <cctype>

#include "runtime/error.h"

namespace hone {
namespace {

// Long enough to sit out another process's import or prune.
constexpr int busy_timeout_ms = 120'000;
constexpr int closing_timeout_ms = 500;

std::string uri_of(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const unsigned char c : absolute(path).string()) {
    uri += std::isalnum(c) != 0 || c == '/' ? std::string(1, static_cast<char>(c))
                                            : fmt::format("%{:02x}", c);
  }
  return uri;
}

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) connection_->check(code);
  return code == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Rows::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Rows::text(int column) const {
  const auto* start = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {start, start + sqlite3_column_bytes(statement_, column)};
}

Database::Connection::Connection(std::filesystem::path path, Mode mode) : path_(std::move(path)) {
  std::string uri = uri_of(path_);
  if (mode == Mode::existing) uri += "?mode=rw";
  if (mode == Mode::frozen) uri += "?mode=ro&immutable=1";
  if (mode == Mode::empty) uri += "?mode=memory";
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      uri.c_str(), &handle, SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle, sqlite3_close_v2);
  check(code);
  sqlite3_busy_timeout(handle, busy_timeout_ms);
}

Database::Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  if (writes_log_) {
    // Closing does this only for the last connection, and a tracker may stay open for weeks.
    sqlite3_busy_timeout(handle_.get(), closing_timeout_ms);
    sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  }
}

void Database::Connection::execute(const std::string& script) const {
  check(sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

void Database::Connection::use_write_ahead_log() {
  // Switching modes upgrades a read lock, and SQLite does not wait for that by itself.
  constexpr int pause_ms = 10;
  int code = SQLITE_BUSY;
  for (int waited = 0; code == SQLITE_BUSY && waited < busy_timeout_ms; waited += pause_ms) {
    if (waited > 0) sqlite3_sleep(pause_ms);
    code = sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  }
  check(code);
  // A commit then survives the death of the process, without a sync that would disturb timings.
  execute("PRAGMA synchronous = NORMAL");
  writes_log_ = true;
}

void Database::Connection::copy_to(const std::filesystem::path& file) const {
  copy_to(Connection(file, Mode::create));
}

void Database::Connection::copy_to(const Connection& copy) const {
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle_.get(), "main", handle_.get(), "main");
  if (backup == nullptr) copy.check(sqlite3_errcode(copy.handle_.get()));
  const int code = sqlite3_backup_step(backup, -1);
  copy.check(sqlite3_backup_finish(backup));
  if (code != SQLITE_DONE) check(code);
}

bool Database::Connection::is_marked_for_log() const {
  constexpr int read_version_offset = 19;  // In SQLite's file header, where 2 stands for WAL.
  // Closing a descriptor of our own would drop the locks of this process's other connections.
  sqlite3_file* file = nullptr;
  check(sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER, &file));
  char version = 0;
  return file->pMethods->xRead(file, &version, 1, read_version_offset) == SQLITE_OK && version == 2;
}

void Database::Connection::leave_log_alone() const {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

sqlite3_stmt* Database::Connection::prepare(const std::string& sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    check(sqlite3_prepare_v3(handle_.get(), sql.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &statement,
                             nullptr));
  }
  HONE_CHECK(sqlite3_stmt_busy(statement) == 0);
  return statement;
}

void Database::Connection::bind(sqlite3_stmt* statement, int position, int64_t value) const {
  check(sqlite3_bind_int64(statement, position, value));
}

void Database::Connection::bind(sqlite3_stmt* statement, int position, int value) const {
  check(sqlite3_bind_int(statement, position, value));
}

void Database::Connection::bind(sqlite3_stmt* statement, int position, double value) const {
  check(sqlite3_bind_double(statement, position, value));
}

void Database::Connection::bind(sqlite3_stmt* statement, int position,
                                std::string_view value) const {
  const char* start = value.empty() ? "" : value.data();
  check(
      sqlite3_bind_text64(statement, position, start, value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

int64_t Database::Connection::changes() const { return sqlite3_changes(handle_.get()); }

void Database::Connection::check(int code) const {
  switch (code) {
    case SQLITE_OK:
      return;
    case SQLITE_NOTADB:
      throw InputError("{} is not a tuning database", path_.string());
    case SQLITE_CORRUPT:
      throw InputError(
          "the tuning database {} is damaged or truncated; restore a backup, or name another with "
          "--db",
          path_.string());
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
      throw InputError("cannot use the tuning database {}: {}", path_.string(),
                       sqlite3_errmsg(handle_.get()));
    case SQLITE_IOERR:
      if (const int cause = sqlite3_system_errno(handle_.get()); cause != 0) {
        throw Error("cannot read or write the tuning database {}: {}", path_.string(),
                    std::generic_category().message(cause));
      }
      [[fallthrough]];
    default:
      throw Error("tuning database {}: {}", path_.string(), sqlite3_errmsg(handle_.get()));
  }
}

Transaction::Transaction(Database::Connection& connection, Intent intent)
    : connection_(&connection) {
  connection.execute(intent == Intent::write ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  sqlite3* handle = connection_->handle_.get();
  if (sqlite3_get_autocommit(handle) == 0)
    sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace hone
