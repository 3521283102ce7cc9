#pragma once

#include <cstdint>
#include <stop_token>

namespace hone {

/// Keeps Hone's heavy work away from Hone's timings, across all threads and processes of this host.
/// It is released when its holder dies. Never take one while holding another.
///
/// The lock is the file `HONE_LOCK_FILE`, by default /tmp/hone.lock.
class HostLock {
 public:
  enum class Purpose : uint8_t {
    work,    ///< Building or training, which may overlap other work.
    timing,  ///< Overlaps nothing.
  };

  /// Waits for the lock. If `stop` is requested meanwhile, returns without it.
  explicit HostLock(Purpose purpose, const std::stop_token& stop = {});
  ~HostLock();
  HostLock(const HostLock&) = delete;
  HostLock& operator=(const HostLock&) = delete;

  /// From now on, `tell` is given the lock file's path when another process has kept this one
  /// waiting for seconds. It is called on the waiting thread, at most once a minute.
  static void on_long_wait(void (*tell)(const char* path));

 private:
  int file_ = -1;
};

}  // namespace hone
