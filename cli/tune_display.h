#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "session/tuning/tune_report.h"

namespace hone::cli {

/// Shows a tuning run on standard error: as a table that is redrawn on a terminal, and as plain
/// lines elsewhere.
class TuneDisplay {
 public:
  /// What ends the run. It has one of the two.
  struct Limit {
    std::optional<std::chrono::duration<double>> time;
    std::optional<int64_t> trials;
  };

  explicit TuneDisplay(Limit limit) : limit_(limit) {}
  TuneDisplay(const TuneDisplay&) = delete;
  TuneDisplay& operator=(const TuneDisplay&) = delete;
  ~TuneDisplay() { clear(); }

  void progress(const TuneReport& report);
  void warn(const std::string& message);
  /// Takes the table off the screen.
  void clear();

 private:
  double share_done(const TuneReport& report) const;
  std::string time_left(const TuneReport& report) const;
  std::string progress_line(const TuneReport& report, size_t columns) const;
  void draw(const std::vector<std::string>& lines, size_t columns);

  Limit limit_;
  bool is_drawn_ = false;
  double shown_at_seconds_ = 0;
  std::optional<double> search_began_at_seconds_;
};

/// Every task, the totals, and what was left undone. It fits standard output, if that is a
/// terminal.
std::string summarize(const TuneReport& report);

}  // namespace hone::cli
