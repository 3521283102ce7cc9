#include "runtime/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <random>
#include <system_error>

#include "runtime/base/error.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int cause = errno) {
  const std::string message = fmt::format("cannot {} {}: {}", action, path.string(),
                                          std::generic_category().message(cause));
  for (const int users_fault :
       {ENOENT, EACCES, EPERM, EISDIR, ENOTDIR, ELOOP, ENAMETOOLONG, EROFS}) {
    if (cause == users_fault) throw InputError("{}", message);
  }
  throw Error("{}", message);
}

Descriptor open_to_read(const fs::path& path) {
  const int number = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0) fail("read", path);
  return Descriptor(number);
}

bool write_parts(const Descriptor& file, std::initializer_list<std::string_view> parts) {
  bool written = file.number() >= 0;
  for (const std::string_view part : parts) written = written && file.write_all(part);
  return written;
}

/// While it lives, Ctrl-C and SIGTERM wait, unless another thread takes them.
class DelayedInterrupts {
 public:
  DelayedInterrupts() {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &interrupts, &before_);
  }
  DelayedInterrupts(const DelayedInterrupts&) = delete;
  DelayedInterrupts& operator=(const DelayedInterrupts&) = delete;
  ~DelayedInterrupts() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

void require_writable_folder(const std::filesystem::path& path) {
  std::error_code unknown;
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!is_directory(folder, unknown)) throw InputError("there is no folder {}", folder.string());
  if (!is_other(path, unknown) && access(folder.c_str(), W_OK) != 0)
    throw InputError("cannot write {}: {}", path.string(), std::generic_category().message(errno));
}

bool has_extension(const fs::path& path, std::string_view extension) {
  const std::string actual = path.extension();
  return std::equal(actual.begin(), actual.end(), extension.begin(), extension.end(),
                    [](unsigned char a, char b) { return std::tolower(a) == b; });
}

std::string read_file(const fs::path& path, size_t most_bytes) {
  const Descriptor file = open_to_read(path);
  const auto require_room = [&](size_t bytes) {
    if (bytes <= most_bytes) return;
    throw InputError("{} is larger than {} MiB, the limit for such a file", path.string(),
                     most_bytes >> 20);
  };
  std::string contents;
  if (struct stat status{}; fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode)) {
    require_room(status.st_size);
    contents.reserve(status.st_size);
  }
  std::array<char, 1 << 16> block;
  while (const ssize_t count = read(file.number(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) fail("read", path);
    if (count > 0) contents.append(block.data(), count);
    require_room(contents.size());
  }
  return contents;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

Bytes map_file(const fs::path& path) {
  const Descriptor file = open_to_read(path);
  struct stat status{};
  if (fstat(file.number(), &status) != 0) fail("read", path);
  if (S_ISDIR(status.st_mode)) fail("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) throw InputError("{} is not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) fail("map", path);
  return {{static_cast<std::byte*>(start), [size](std::byte* data) { munmap(data, size); }}, size};
}

void write_file(const fs::path& path, std::string_view contents) { write_file(path, {contents}); }

void write_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code unknown;
  if (fs::is_other(path, unknown)) {  // Renaming would destroy a pipe or /dev/null.
    const Descriptor device(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!write_parts(device, parts)) fail("write", path);
    return;
  }
  const DelayedInterrupts no_draft_left_behind;
  if (unknown == std::errc::too_many_symbolic_link_levels) fail("write", path, ELOOP);
  fs::path destination = path;
  while (fs::is_symlink(destination, unknown))
    destination = destination.parent_path() / fs::read_symlink(destination);
  const fs::path draft =
      destination.parent_path() / fmt::format(".hone-{:08x}", std::random_device{}());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.number() < 0) fail("write", path);
  if (struct stat old{}; stat(path.c_str(), &old) == 0) fchmod(file.number(), old.st_mode & 0777);
  if (!write_parts(file, parts) || fdatasync(file.number()) != 0 ||
      rename(draft.c_str(), destination.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    fail("write", path, cause);
  }
}

}  // namespace hone
