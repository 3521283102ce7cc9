#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>

/// SQLite keeps a database's write-ahead log and that log's index beside it, and finds them by
/// name. It would apply them to whatever file has the database's name.
namespace hone {

bool has_log(const std::filesystem::path& database);
bool has_empty_log(const std::filesystem::path& database);

/// Whether every process that can open the file runs on this host. The log's index is memory that
/// they all map, which two hosts cannot share.
bool is_on_local_file_system(const std::filesystem::path& database);

/// Removes the side files of a database that has been deleted.
void remove_orphaned_side_files(const std::filesystem::path& database);

/// The side files that a connection has open.
class SideFiles {
 public:
  SideFiles() = default;
  explicit SideFiles(const std::filesystem::path& database);

  /// False once one has been deleted or replaced.
  bool are_in_place() const;
  /// Removes those that are still in place.
  void remove() const;

 private:
  std::map<std::filesystem::path, ino_t> inodes_;
};

}  // namespace hone
