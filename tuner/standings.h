#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/measurement.h"

namespace hone::tuner {

/// How one task's candidates stand against each other. Ratios are times over the default's.
class Standings {
 public:
  struct Leader {
    std::string candidate;
    double ratio = 1;
  };

  /// As in the database, a candidate stands at the median of its confirmed measurements, if it has
  /// any. A wrong result is final.
  void record(const std::string& candidate, const Measurement& measurement);

  /// Takes a candidate out of the running. Returns false if it was out already.
  bool withdraw(const std::string& candidate);
  bool is_barred(const std::string& candidate) const;

  /// Nothing for a candidate that failed or is unknown.
  std::optional<double> ratio_of(const std::string& candidate) const;

  /// The best confirmed candidate.
  std::optional<Leader> leader() const;

  /// The best candidate that works, confirmed or not.
  std::optional<std::string> fastest() const;

  /// Up to `most` candidates that have yet to be re-timed and seemed to take less than `factor`
  /// times the leader's time, best first.
  std::vector<std::string> challengers(double factor, size_t most) const;

  /// The leader's time while the device is undisturbed.
  std::optional<double> leader_seconds() const;

 private:
  struct Entry {
    std::optional<double> ratio;
    std::vector<double> confirmed;
    bool barred = false;
  };

  std::map<std::string, Entry> entries_;
  std::vector<double> default_seconds_;  ///< As each measurement implies it.
};

}  // namespace hone::tuner
