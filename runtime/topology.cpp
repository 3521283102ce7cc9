#include "runtime/topology.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <string>

#include "runtime/error.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

/// Reads version 2's "QUOTA PERIOD" or version 1's two files. No limit is "max" or -1.
std::optional<int> quota_in(const fs::path& cgroup) {
  auto quota = read_value<int64_t>(cgroup / "cpu.cfs_quota_us");
  auto period = read_value<int64_t>(cgroup / "cpu.cfs_period_us");
  std::ifstream(cgroup / "cpu.max") >> quota >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max(1, static_cast<int>(quota / period));
}

}  // namespace

std::vector<int> usable_cpus() {
  std::array<cpu_set_t, 8> mask{};  // Linux supports at most 8192 CPUs.
  HONE_CHECK(sched_getaffinity(0, sizeof(mask), mask.data()) == 0);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < static_cast<int>(8 * sizeof(mask)); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

fs::path cpu_folder(int cpu, const fs::path& root) {
  return root / fmt::format("sys/devices/system/cpu/cpu{}", cpu);
}

int count_cores(const std::vector<int>& cpus, const fs::path& root) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const auto siblings =
        read_value<std::string>(cpu_folder(cpu, root) / "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

std::optional<int> cgroup_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // Version 2 lists no controllers; version 1 mounts each list under its own name.
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group)) {
        tightest = std::min(tightest.value_or(*quota), *quota);
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

std::optional<int64_t> cache_bytes(int cpu, int level, const fs::path& root) {
  std::error_code not_reported;
  for (const fs::path& cache :
       fs::directory_iterator(cpu_folder(cpu, root) / "cache", not_reported)) {
    const auto kibibytes = read_value<int64_t>(cache / "size");  // As in "32K".
    if (kibibytes > 0 && read_value<int>(cache / "level") == level &&
        read_value<std::string>(cache / "type") != "Instruction") {
      return kibibytes * 1024;
    }
  }
  return std::nullopt;
}

}  // namespace hone
