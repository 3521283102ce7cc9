#pragma once

#include <string>

#include "session/tuning/tune_report.h"

namespace hone::cli {

/// Shows a tuning run on standard error: as a table that is redrawn on a terminal, and as plain
/// lines elsewhere.
class TuneDisplay {
 public:
  TuneDisplay();

  void progress(const TuneReport& report);
  void warn(const std::string& message);
  /// Takes the table off the screen.
  void clear();

 private:
  bool is_terminal_;
  size_t lines_drawn_ = 0;
  double shown_at_seconds_ = 0;
};

/// Every task, the totals, and what was left undone.
std::string summarize(const TuneReport& report);

}  // namespace hone::cli
