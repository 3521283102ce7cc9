#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "runners/benchmark.h"
#include "runtime/base/file.h"

namespace hone {

/// The CPU's event counters and energy meters, as far as this process may read them. The counters
/// follow the calling thread and those that it starts later. Energy is that of whole packages.
class Meters {
 public:
  explicit Meters(const std::filesystem::path& powercap = "/sys/class/powercap");

  /// By name, what one call adds on average, over calls for about `time`. Energy is "joules".
  std::map<std::string, double> per_call(const std::function<void()>& call,
                                         Milliseconds time) const;

 private:
  struct Counter {
    Counter(const char* its_name, int descriptor) : name(its_name), file(descriptor) {}

    const char* name;
    Descriptor file;
  };
  struct Package {
    Package(int descriptor, double its_range) : file(descriptor), range(its_range) {}

    Descriptor file;
    double range;  ///< In microjoules, after which its reading starts again.
  };

  std::deque<Counter> counters_;
  std::deque<Package> packages_;
};

}  // namespace hone
