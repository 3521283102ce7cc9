#include "runtime/base/host_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "runtime/base/error.h"

namespace hone {
namespace {

// Two bytes of the file are locked. Whoever waits for the cores holds the turnstile, so a stream of
// overlapping builds cannot starve a timing, nor one process's timings another's.
constexpr off_t turnstile = 0;
constexpr off_t cores = 1;

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds long_wait{2};

std::atomic<int> holders = 0;  // In this process.
std::atomic<void (*)(const char*)> tell_of_wait = nullptr;
std::atomic<Clock::time_point> silent_until;

const char* lock_path() {
  const char* chosen = std::getenv("HONE_LOCK_FILE");
  return chosen != nullptr ? chosen : "/tmp/hone.lock";
}

int open_lock_file() {
  const char* path = lock_path();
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

void mention_wait(Clock::time_point now) {
  const auto tell = tell_of_wait.load();
  Clock::time_point until = silent_until;
  if (tell != nullptr && now > until &&
      silent_until.compare_exchange_strong(until, now + std::chrono::minutes(1)))
    tell(lock_path());
}

/// Polls, since a blocking wait could not be stopped.
void lock(int file, off_t byte, short type, const std::stop_token& stop) {
  Clock::time_point since = Clock::now();
  while (!try_lock(file, byte, type) && !stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const Clock::time_point now = Clock::now();
    if (holders > 0) since = now;
    if (now - since > long_wait) mention_wait(now);
  }
}

}  // namespace

HostLock::HostLock(Purpose purpose, const std::stop_token& stop) : file_(open_lock_file()) {
  lock(file_, turnstile, F_WRLCK, stop);
  lock(file_, cores, purpose == Purpose::timing ? F_WRLCK : F_RDLCK, stop);
  try_lock(file_, turnstile, F_UNLCK);
  ++holders;
}

HostLock::~HostLock() {
  try_lock(file_, cores, F_UNLCK);  // Closing would not do, if the process has forked meanwhile.
  close(file_);
  --holders;
}

void HostLock::on_long_wait(void (*tell)(const char* path)) { tell_of_wait = tell; }

}  // namespace hone
