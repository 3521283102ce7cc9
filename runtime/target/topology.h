#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

/// Cores and caches as Linux reports them. Tests pass another `root` than "/".
namespace hone {

/// The first word of a file, or `T{}` when it is missing or no `T`.
template <typename T = std::string>
T read_value(const std::filesystem::path& path) {
  T value{};
  std::ifstream(path) >> value;
  return value;
}

/// The logical CPUs that this thread may run on, in order.
std::vector<int> usable_cpus();

/// Parses Linux's notation, such as "0-3,6". Throws `InputError`.
std::vector<int> parse_cpus(const std::string& text);

/// Where sysfs describes a logical CPU.
std::filesystem::path cpu_folder(int cpu, const std::filesystem::path& root = "/");

/// The logical CPUs grouped by kind of core, the fastest kind first.
std::vector<std::vector<int>> core_kinds(const std::vector<int>& cpus,
                                         const std::filesystem::path& root = "/");

/// Counts hardware threads of one core once.
int count_cores(const std::vector<int>& cpus, const std::filesystem::path& root = "/");

/// The whole CPUs, at least one, that the tightest quota on this process's cgroups allows.
std::optional<int> cgroup_quota(const std::filesystem::path& root = "/");

int within_quota(int threads, const std::filesystem::path& root = "/");

/// The physical cores, of all kinds, that this thread may use within the quota.
int usable_cores();

/// The size of the data or unified cache that `cpu` has at `level`, if it is reported.
std::optional<int64_t> cache_bytes(int cpu, int level, const std::filesystem::path& root = "/");

}  // namespace hone
