#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "database/schema.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/user_folders.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Mode = Database::Connection::Mode;

fs::path chosen_or(const char* name) {
  const char* chosen = std::getenv("HONE_DB");
  return chosen != nullptr && *chosen != 0 ? fs::path(chosen) : user_data_folder() / name;
}

bool is_writable(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0 &&
         access(fs::canonical(path).parent_path().c_str(), W_OK) == 0;
}

/// Even a reader makes the log's index, of 32 KiB.
bool has_room_for_log(const fs::path& path) { return fs::space(path).available >= (64U << 10); }

/// Only a connection that may write can remove the log and its index when it is the last to close.
/// Where there is a log already, a writer is at work and will remove them, unless it failed on a
/// full disk.
bool can_read_with_log(const fs::path& path) {
  if (has_log(path)) return has_room_for_log(path) || !has_empty_log(path);
  return is_writable(path) && is_on_local_file_system(path) && has_room_for_log(path);
}

/// Connects, having made sure that the file is a tuning database or holds nothing.
std::unique_ptr<Database::Connection> connect(const fs::path& path, Mode mode,
                                              const DatabaseOptions& options) {
  std::error_code missing;
  if (fs::is_directory(path, missing))
    throw InputError("{} is a folder, not a tuning database", path.string());
  // SQLite would take a file of one byte for an empty one.
  const bool is_special = fs::exists(path, missing) && !fs::is_regular_file(path, missing);
  if (is_special || fs::file_size(path, missing) == 1)
    throw InputError("{} is not a tuning database", path.string());

  const bool had_log = has_log(path);
  auto connection = std::make_unique<Database::Connection>(path, mode, options);
  try {
    schema_version_of(*connection);
    // SQLite reads the missing part of a last page as zeros.
    if (fs::file_size(path) % connection->integer("PRAGMA page_size") != 0 && !had_log) {
      throw InputError("the tuning database {} is truncated", path.string());
    }
  } catch (const InputError&) {
    if (had_log) connection->leave_log_alone();
    throw;
  }
  return connection;
}

}  // namespace

fs::path default_database_path() { return chosen_or("tuning.db"); }

fs::path default_tracker_database_path() { return chosen_or("tracker.db"); }

bool is_read_only_database(const fs::path& path) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::error_code reported_on_opening;
  return fs::exists(file, reported_on_opening) && !is_writable(file);
}

Database::Database(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

Database Database::open(const fs::path& path, const DatabaseOptions& options) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::error_code reported_on_opening;
  fs::create_directories(file.parent_path(), reported_on_opening);
  if (!fs::exists(file, reported_on_opening)) require_writable_folder(file);
  remove_orphaned_side_files(file);
  std::unique_ptr<Connection> connection = connect(file, Mode::create, options);
  if (!is_writable(file)) {
    throw InputError("cannot write to the tuning database {}, or to its folder: {}", file.string(),
                     std::generic_category().message(errno));
  }
  if (is_on_local_file_system(file)) {
    connection->use_write_ahead_log();
  } else {
    connection->execute("PRAGMA journal_mode = DELETE");
  }
  migrate(*connection);
  return Database(std::move(connection));
}

Database Database::open_read_only(const fs::path& path, const DatabaseOptions& options) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::unique_ptr<Connection> connection;
  std::error_code error;
  if (fs::exists(file, error) || error) {
    const bool must_avoid_log = fs::is_regular_file(file, error) && !can_read_with_log(file) &&
                                Connection(file, Mode::frozen).is_marked_for_log();
    connection = connect(file, must_avoid_log ? Mode::frozen : Mode::existing, options);
  }
  if (!connection || !is_up_to_date(*connection)) {
    auto in_memory = std::make_unique<Connection>(file, Mode::empty, options);
    if (connection) connection->copy_to(*in_memory);
    connection = std::move(in_memory);
    migrate(*connection);
  }
  connection->execute("PRAGMA query_only = ON");
  return Database(std::move(connection));
}

}  // namespace hone
