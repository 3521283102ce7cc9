#include "runners/this_device.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "runtime/error.h"
#include "runtime/hash.h"
#include "runtime/topology.h"

namespace hone {

namespace fs = std::filesystem;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

uint64_t machine_identity(const fs::path& root) {
  std::set<std::string> marks{read_value(root / "etc/machine-id"),
                              read_value(root / "proc/device-tree/serial-number")};
  std::error_code none;
  for (const fs::path& port : fs::directory_iterator(root / "sys/class/net", none)) {
    // Virtual ports come and go, and only type 0 is an address that the hardware was made with.
    if (fs::exists(port / "device", none) && read_value(port / "addr_assign_type") == "0")
      marks.insert(read_value(port / "address"));
  }
  std::string text;
  for (const std::string& mark : marks) text += mark + "\n";
  return content_hash(text).low;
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

std::string cpus_text(const std::vector<int>& cpus) {
  std::string text;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last > first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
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

void pin_to(const std::vector<int>& cpus) {
  const std::vector<int> before = usable_cpus();
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0 || usable_cpus() != cpus) {
    throw InputError("cannot run on CPUs {}; this process has {}", cpus_text(cpus),
                     cpus_text(before));
  }
}

int64_t usable_memory(const fs::path& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::")) continue;
    const fs::path top = root / "sys/fs/cgroup" / (is_version_1 ? "memory" : "");
    for (fs::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      const int64_t limit = read_value<int64_t>(
          top / group / (is_version_1 ? "memory.limit_in_bytes" : "memory.max"));
      if (limit > 0) bytes = std::min(bytes, limit);
      if (group.empty()) break;
    }
  }
  return bytes;
}

}  // namespace hone
