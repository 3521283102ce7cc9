#include "database/side_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/base/file.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

fs::path side_file(const fs::path& database, const char* suffix) {
  std::error_code unknown;
  return fs::weakly_canonical(fs::absolute(database), unknown).concat(suffix);
}

std::array<fs::path, 2> side_files_of(const fs::path& database) {
  return {side_file(database, "-wal"), side_file(database, "-shm")};
}

std::optional<ino_t> inode_of(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

/// Keeps one process from removing the file that another has just made in place of a stale one.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& file)
      : folder_(open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    flock(folder_.number(), LOCK_EX);
  }

 private:
  Descriptor folder_;
};

}  // namespace

bool has_log(const fs::path& database) { return inode_of(side_file(database, "-wal")).has_value(); }

bool has_empty_log(const fs::path& database) {
  std::error_code missing;
  return fs::file_size(side_file(database, "-wal"), missing) == 0;
}

bool is_on_local_file_system(const fs::path& database) {
  constexpr std::array<uint32_t, 9> local_file_systems{
      EXT4_SUPER_MAGIC,  // And ext2 and ext3.
      XFS_SUPER_MAGIC,
      BTRFS_SUPER_MAGIC,
      F2FS_SUPER_MAGIC,
      TMPFS_MAGIC,
      RAMFS_MAGIC,
      OVERLAYFS_SUPER_MAGIC,  // It writes only to its upper layer, which is this host's own.
      0x2fc12fc1,             // ZFS
      0xca451a4e,             // bcachefs
  };
  struct statfs info{};
  return statfs(database.c_str(), &info) == 0 &&
         std::ranges::count(local_file_systems, static_cast<uint32_t>(info.f_type)) > 0;
}

void remove_orphaned_side_files(const fs::path& database) {
  for (const fs::path& file : side_files_of(database)) {
    const auto is_orphaned = [&] { return inode_of(file) && !inode_of(database); };
    if (!is_orphaned()) continue;
    const FolderLock lock(file);
    if (is_orphaned()) unlink(file.c_str());
  }
}

SideFiles::SideFiles(const fs::path& database) {
  for (const fs::path& file : side_files_of(database)) {
    if (const std::optional<ino_t> inode = inode_of(file)) inodes_[file] = *inode;
  }
}

bool SideFiles::are_in_place() const {
  return std::ranges::all_of(inodes_,
                             [](const auto& file) { return inode_of(file.first) == file.second; });
}

void SideFiles::remove() const {
  for (const auto& [file, inode] : inodes_) {
    const FolderLock lock(file);
    if (inode_of(file) == inode) unlink(file.c_str());
  }
}

}  // namespace hone
