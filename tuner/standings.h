#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/measurement.h"

namespace hone {

/// How one task's schedules stand against each other. Ratios are times over the default's.
class Standings {
 public:
  struct Leader {
    std::string schedule;
    double ratio = 1;
  };

  /// As in the database, a schedule stands at the median of its confirmed measurements, if it has
  /// any. A wrong result is final.
  void record(const std::string& schedule, const Measurement& measurement);

  /// Takes a schedule out of the running. Returns false if it was out already.
  bool withdraw(const std::string& schedule);

  /// Nothing for a schedule that failed or is unknown.
  std::optional<double> ratio_of(const std::string& schedule) const;

  /// The best confirmed schedule.
  std::optional<Leader> leader() const;

  /// Up to `most` schedules that have yet to be re-timed and seemed to take less than `factor`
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

}  // namespace hone
