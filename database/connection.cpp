#include "database/connection.h"

#include <sqlite3.h>

#include <cctype>
#include <thread>
#include <utility>

#include "runtime/base/error.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_wait = 120s;  // Enough to sit out another process's prune.
constexpr auto hurried_wait = 500ms;
constexpr auto wait_worth_telling = 2s;
/// SQLite's own handler backs off to 100 ms, and so would miss the gaps between an import's
/// batches.
constexpr auto poll_interval = 1ms;

constexpr int pages_before_checkpoint = 4096;
constexpr int64_t log_bytes_to_keep = 32 << 20;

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

Database::Connection::Connection(std::filesystem::path path, Mode mode, DatabaseOptions options)
    : path_(std::move(path)),
      absolute_path_(absolute(path_)),
      mode_(mode),
      options_(std::move(options)) {
  std::string uri = uri_of(path_);
  if (mode == Mode::existing) uri += "?mode=rw";
  if (mode == Mode::frozen) uri += "?mode=ro&immutable=1";
  if (mode == Mode::empty) uri += "?mode=memory";
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      uri.c_str(), &handle, SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle, sqlite3_close_v2);
  check(code);
  const auto on_busy = [](void* self, int attempts) -> int {
    auto& connection = *static_cast<Connection*>(self);
    if (attempts == 0) connection.busy_since_ = Clock::now();
    return connection.keeps_waiting(connection.busy_since_) ? 1 : 0;
  };
  sqlite3_busy_handler(handle, on_busy, this);
}

Database::Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  checkpoint();  // Closing does this only for the last connection.
}

bool Database::Connection::keeps_waiting(Clock::time_point since) {
  const Clock::time_point now = Clock::now();
  const Clock::duration waited = now - since;
  const bool is_hurried = now > options_.deadline || options_.stop.stop_requested();
  if (waited > longest_wait || (is_hurried && waited > hurried_wait)) return false;
  if (waited > wait_worth_telling && !std::exchange(has_told_of_wait_, true))
    options_.notify(
        fmt::format("waiting for another process, which is writing to {}", path_.string()));
  std::this_thread::sleep_for(poll_interval);
  return true;
}

void Database::Connection::execute(const std::string& script) const {
  check(sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

void Database::Connection::use_write_ahead_log() {
  // Switching modes upgrades a read lock, and SQLite does not wait for that by itself.
  const Clock::time_point start = Clock::now();
  int code = SQLITE_BUSY;
  do {
    code = sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  } while (code == SQLITE_BUSY && keeps_waiting(start));
  check(code);
  // A commit then survives the death of the process, without a sync that would disturb timings.
  execute(fmt::format("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = {}",
                      log_bytes_to_keep));
  execute("PRAGMA schema_version");  // Reading opens the log.
  side_files_ = SideFiles(path_);

  // This takes the place of SQLite's automatic checkpoints.
  const auto on_commit = [](void* self, sqlite3*, const char*, int pages) {
    auto& connection = *static_cast<Connection*>(self);
    connection.has_logged_ = true;
    if (pages >= pages_before_checkpoint) connection.try_checkpoint();
    return SQLITE_OK;
  };
  sqlite3_wal_hook(handle_.get(), on_commit, this);
}

// Before 3.51.3, SQLite can lose pages if a commit starts the log afresh just as a checkpoint
// begins (sqlite.org/wal.html#walresetbug). Every kind of checkpoint goes ahead when it cannot get
// the write lock, so a second connection takes that lock first.
bool Database::Connection::try_checkpoint() try {
  if (has_lost_its_file()) return false;
  Connection guard(absolute_path_, Mode::existing, {.deadline = Clock::now()});
  const Transaction no_writers(guard, Transaction::Intent::write);
  int logged = 0;
  int moved = 0;
  const int code =
      sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_PASSIVE, &logged, &moved);
  has_logged_ = code != SQLITE_OK || moved < logged;
  return code == SQLITE_OK;
} catch (const Error&) {
  return false;
}

bool Database::Connection::checkpoint() {
  // A reader of an earlier state holds back the pages that came later.
  const Clock::time_point end = Clock::now() + hurried_wait;
  while (has_logged_ && try_checkpoint() && has_logged_ && Clock::now() < end)
    std::this_thread::sleep_for(10 * poll_interval);
  return !has_logged_;
}

bool Database::Connection::has_lost_its_file() const {
  int has_moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return is_orphan_ || has_moved != 0 || !side_files_.are_in_place();
}

std::unique_ptr<Database::Connection> Database::Connection::abandon_file() {
  auto orphan = std::make_unique<Connection>(absolute_path_, Mode::empty, options_);
  orphan->is_orphan_ = true;
  copy_to(*orphan);
  leave_log_alone();
  side_files_.remove();
  return orphan;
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
    case SQLITE_BUSY:
      throw DatabaseBusy("gave up waiting for another process, which is writing to {}",
                         path_.string());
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
