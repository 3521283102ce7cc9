#include "runtime/host_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "runtime/error.h"

namespace hone {
namespace {

// Two bytes of the file are locked. Whoever waits for the cores holds the turnstile, so a stream of
// overlapping builds cannot starve a timing, nor one process's timings another's.
constexpr off_t turnstile = 0;
constexpr off_t cores = 1;

int open_lock_file() {
  const char* chosen = std::getenv("HONE_LOCK_FILE");
  const char* path = chosen != nullptr ? chosen : "/tmp/hone.lock";
  // O_CREAT alone is refused on another user's file in a sticky folder (fs.protected_regular).
  int file = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  if (file >= 0) {
    fchmod(file, 0666);
  } else if (errno == EEXIST) {
    file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  }
  if (file < 0) {
    throw Error("cannot open the lock file {}: {}; set HONE_LOCK_FILE to a writable path", path,
                std::generic_category().message(errno));
  }
  return file;
}

/// Returns false if someone else is in the way.
bool try_lock(int file, off_t byte, short type) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

/// Polls, since a blocking wait could not be stopped.
void lock(int file, off_t byte, short type, const std::stop_token& stop) {
  while (!try_lock(file, byte, type) && !stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

HostLock::HostLock(Purpose purpose, const std::stop_token& stop) : file_(open_lock_file()) {
  lock(file_, turnstile, F_WRLCK, stop);
  lock(file_, cores, purpose == Purpose::timing ? F_WRLCK : F_RDLCK, stop);
  try_lock(file_, turnstile, F_UNLCK);
}

HostLock::~HostLock() { close(file_); }

}  // namespace hone
