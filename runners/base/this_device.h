#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

/// What a runner finds out about its machine. Tests pass another `root` than "/".
namespace hone {

std::string host_name();

/// Differs between machines, even those that were flashed from one image.
uint64_t machine_identity(const std::filesystem::path& root = "/");

/// In Linux's notation, such as "0-3,6".
std::string cpus_text(const std::vector<int>& cpus);

/// Keeps this thread, and all threads and processes that it starts, on the CPUs. Throws
/// `InputError` if one of them is not available.
void pin_to(const std::vector<int>& cpus);

/// On a machine with big and little cores, pins as `pin_to` does to the big ones for as long as it
/// lives, so that a timing does not depend on where a thread happened to run. It leaves work of
/// more `threads` than they have alone.
class OnFastestCores {
 public:
  explicit OnFastestCores(int threads, const std::filesystem::path& root = "/");
  OnFastestCores(const OnFastestCores&) = delete;
  OnFastestCores& operator=(const OnFastestCores&) = delete;
  ~OnFastestCores();

 private:
  std::vector<int> before_;  ///< Empty if it did not pin.
};

/// How many threads can run at once: the logical CPUs, within the cgroups' quota.
int most_threads();

/// The physical memory, or the tightest limit on this process's cgroups if that is less.
int64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace hone
