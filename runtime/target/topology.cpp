#include "runtime/target/topology.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>

#include "runtime/base/error.h"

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

std::vector<int> parse_cpus(const std::string& text) {
  std::set<int> cpus;
  std::istringstream list(text + ",");
  for (std::string item; std::getline(list, item, ',');) {
    std::istringstream range(item);
    int first = -1;
    char dash = '-';
    bool is_valid = static_cast<bool>(range >> first);
    int last = first;
    if (range >> dash) is_valid = dash == '-' && range >> last && !(range >> dash);
    if (!is_valid || first < 0 || last < first || last >= CPU_SETSIZE) {
      throw InputError("\"{}\" is not a list of CPUs such as 0-3,6", text);
    }
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

fs::path cpu_folder(int cpu, const fs::path& root) {
  return root / fmt::format("sys/devices/system/cpu/cpu{}", cpu);
}

std::vector<std::vector<int>> core_kinds(const std::vector<int>& cpus, const fs::path& root) {
  // Arm tells kinds apart by a model register, and Intel by which performance counters they have.
  // Capacity only ranks them, since it also differs between like cores that are clocked apart.
  const std::string atom_list = read_value(root / "sys/devices/cpu_atom/cpus");
  const std::vector<int> atoms = atom_list.empty() ? std::vector<int>{} : parse_cpus(atom_list);
  const auto is_atom = [&](int cpu) { return std::binary_search(atoms.begin(), atoms.end(), cpu); };
  std::map<std::pair<bool, std::string>, std::vector<int>> by_model;
  for (const int cpu : cpus) {
    by_model[{is_atom(cpu), read_value(cpu_folder(cpu, root) / "regs/identification/midr_el1")}]
        .push_back(cpu);
  }
  std::vector<std::vector<int>> kinds;
  kinds.reserve(by_model.size());
  for (const auto& [model, members] : by_model) kinds.push_back(members);
  const auto rank = [&](const std::vector<int>& kind) {
    return std::pair(is_atom(kind.front()),
                     -read_value<int64_t>(cpu_folder(kind.front(), root) / "cpu_capacity"));
  };
  std::stable_sort(kinds.begin(), kinds.end(),
                   [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return kinds;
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

int within_quota(int threads, const fs::path& root) {
  return std::min(threads, cgroup_quota(root).value_or(threads));
}

int usable_cores() { return within_quota(count_cores(usable_cpus())); }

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
