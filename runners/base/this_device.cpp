#include "runners/base/this_device.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/hash.h"
#include "runtime/target/topology.h"

namespace hone {

namespace fs = std::filesystem;

namespace {

bool set_affinity(const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

}  // namespace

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

std::string cpus_text(const std::vector<int>& cpus) {
  std::string text;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last > first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

void pin_to(const std::vector<int>& cpus) {
  const std::vector<int> before = usable_cpus();
  if (!set_affinity(cpus) || usable_cpus() != cpus) {
    throw InputError("cannot run on CPUs {}; this process has {}", cpus_text(cpus),
                     cpus_text(before));
  }
}

OnFastestCores::OnFastestCores(int threads, const fs::path& root) {
  const std::vector<int> all = usable_cpus();
  const std::vector<int> fastest = core_kinds(all, root).front();
  if (fastest != all && threads <= std::ssize(fastest) && set_affinity(fastest)) before_ = all;
}

OnFastestCores::~OnFastestCores() {
  if (!before_.empty()) set_affinity(before_);
}

int most_threads() { return within_quota(static_cast<int>(usable_cpus().size())); }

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
