#include "runners/meters.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace hone {
namespace {

struct Event {
  const char* name;
  uint32_t type;
  uint64_t config;
};

constexpr Event events[] = {{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
                            {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
                            {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
                            {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
                            {"page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}};

/// Events take turns on a CPU that has too few counters, so each also says how long it ran.
struct Reading {
  uint64_t count = 0;
  uint64_t enabled = 0;
  uint64_t running = 0;
};

int open_counter(const Event& event) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = event.type;
  wanted.config = event.config;
  wanted.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  wanted.inherit = wanted.exclude_kernel = wanted.exclude_hv = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

Reading read_counter(const Descriptor& file) {
  Reading reading;
  return read(file.number(), &reading, sizeof reading) == sizeof reading ? reading : Reading();
}

double read_microjoules(const Descriptor& file) {
  std::array<char, 32> text{};
  return pread(file.number(), text.data(), text.size() - 1, 0) > 0
             ? std::strtod(text.data(), nullptr)
             : 0;
}

template <typename T>
T first_in(const std::filesystem::path& file) {
  T value{};
  std::ifstream(file) >> value;
  return value;
}

}  // namespace

Meters::Meters(const std::filesystem::path& powercap) {
  for (const Event& event : events) {
    if (const int file = open_counter(event); file >= 0) counters_.emplace_back(event.name, file);
  }
  std::error_code has_none;
  for (const auto& entry : std::filesystem::directory_iterator(powercap, has_none)) {
    // Other zones are parts of a package, or the same one through another interface.
    const std::filesystem::path& zone = entry.path();
    if (!zone.filename().string().starts_with("intel-rapl:") ||
        !first_in<std::string>(zone / "name").starts_with("package"))
      continue;
    if (const int file = open((zone / "energy_uj").c_str(), O_RDONLY | O_CLOEXEC); file >= 0)
      packages_.emplace_back(file, first_in<double>(zone / "max_energy_range_uj"));
  }
}

std::map<std::string, double> Meters::per_call(const std::function<void()>& call,
                                               Milliseconds time) const {
  std::vector<double> energies;
  for (const Package& package : packages_) energies.push_back(read_microjoules(package.file));
  std::vector<Reading> readings;
  for (const Counter& counter : counters_) readings.push_back(read_counter(counter.file));
  double calls = 0;
  for (const auto start = std::chrono::steady_clock::now();
       calls == 0 || std::chrono::steady_clock::now() - start < time; ++calls)
    call();

  std::map<std::string, double> found;
  for (size_t i = 0; i < counters_.size(); ++i) {
    const Reading now = read_counter(counters_[i].file);
    const auto gain = [&](uint64_t Reading::* field) {
      return static_cast<double>(now.*field - readings[i].*field);
    };
    if (now.running > readings[i].running)
      found[counters_[i].name] =
          gain(&Reading::count) * gain(&Reading::enabled) / gain(&Reading::running) / calls;
  }
  for (size_t i = 0; i < packages_.size(); ++i) {
    const double used = read_microjoules(packages_[i].file) - energies[i];
    found["joules"] += 1e-6 * (used < 0 ? used + packages_[i].range : used) / calls;
  }
  return found;
}

}  // namespace hone
