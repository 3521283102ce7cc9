#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "database/schema.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/user_folders.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Mode = Database::Connection::Mode;

/// The write-ahead log needs memory that all its users share, which two hosts cannot have.
bool is_on_network(const fs::path& path) {
  // statfs(2) lists all but the last three.
  constexpr std::array<uint32_t, 11> network_file_systems{
      0x6969,      // NFS
      0x517b,      // SMB
      0xfe534d42,  // SMB2
      0xff534d42,  // CIFS
      0x5346414f,  // AFS
      0x01021997,  // 9P
      0x65735546,  // FUSE, such as sshfs
      0x7461636f,  // OCFS2
      0x00c36400,  // Ceph
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
  };
  struct statfs info{};
  return statfs(path.c_str(), &info) == 0 &&
         std::count(network_file_systems.begin(), network_file_systems.end(),
                    static_cast<uint32_t>(info.f_type)) > 0;
}

bool has_log(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(fs::weakly_canonical(path, unknown).concat("-wal"), unknown);
}

bool is_writable(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0 &&
         access(fs::canonical(path).parent_path().c_str(), W_OK) == 0;
}

/// Even a reader makes the log's index, of 32 KiB.
bool has_room_for_log(const fs::path& path) { return fs::space(path).available >= (64U << 10); }

/// Connects, having made sure that the file is a tuning database or holds nothing.
std::unique_ptr<Database::Connection> connect(const fs::path& path, Mode mode) {
  std::error_code missing;
  if (fs::is_directory(path, missing))
    throw InputError("{} is a folder, not a tuning database", path.string());
  // SQLite would take a file of one byte for an empty one.
  const bool is_special = fs::exists(path, missing) && !fs::is_regular_file(path, missing);
  if (is_special || fs::file_size(path, missing) == 1)
    throw InputError("{} is not a tuning database", path.string());

  const bool had_log = has_log(path);
  auto connection = std::make_unique<Database::Connection>(path, mode);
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

fs::path default_database_path() {
  const char* chosen = std::getenv("HONE_DB");
  return chosen != nullptr && *chosen != 0 ? fs::path(chosen) : user_data_folder() / "tuning.db";
}

bool is_read_only_database(const fs::path& path) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::error_code reported_on_opening;
  return fs::exists(file, reported_on_opening) && !is_writable(file);
}

Database::Database(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

Database Database::open(const fs::path& path) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::error_code reported_on_opening;
  fs::create_directories(file.parent_path(), reported_on_opening);
  if (!fs::exists(file, reported_on_opening)) require_writable_folder(file);
  std::unique_ptr<Connection> connection = connect(file, Mode::create);
  if (!is_writable(file)) {
    throw InputError("cannot write to the tuning database {}, or to its folder: {}", file.string(),
                     std::generic_category().message(errno));
  }
  if (is_on_network(file)) {
    connection->execute("PRAGMA journal_mode = DELETE");
  } else {
    connection->use_write_ahead_log();
  }
  migrate(*connection);
  return Database(std::move(connection));
}

Database Database::open_read_only(const fs::path& path) {
  const fs::path file = path.empty() ? default_database_path() : path;
  std::unique_ptr<Connection> connection;
  std::error_code error;
  if (fs::exists(file, error) || error) {
    // Only a connection that may write can remove the log and its index when it is the last to
    // close. Where there is a log already, a writer is at work and will remove them.
    const bool must_avoid_log =
        (!is_writable(file) || is_on_network(file) || !has_room_for_log(file)) && !has_log(file) &&
        fs::is_regular_file(file, error) && Connection(file, Mode::frozen).is_marked_for_log();
    connection = connect(file, must_avoid_log ? Mode::frozen : Mode::existing);
  }
  if (!connection || !is_up_to_date(*connection)) {
    auto in_memory = std::make_unique<Connection>(file, Mode::empty);
    if (connection) connection->copy_to(*in_memory);
    connection = std::move(in_memory);
    migrate(*connection);
  }
  connection->execute("PRAGMA query_only = ON");
  return Database(std::move(connection));
}

}  // namespace hone
