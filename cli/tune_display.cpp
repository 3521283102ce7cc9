#include "cli/tune_display.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "cli/flags.h"

namespace hone::cli {
namespace {

constexpr double seconds_between_tables = 0.2;
constexpr double seconds_between_lines = 5;

/// A model's names must not steer the terminal.
std::string printable(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

double latency_of(const TaskReport& task) { return task.calls * task.best_seconds.value_or(0); }

/// Like kernels differ in the number that ends their names, so the middle goes.
std::string shortened(const std::string& name, size_t width) {
  constexpr size_t ending = 4;
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  if (name.size() <= width || width <= 2 * ending || !is_ascii) return name;
  return name.substr(0, width - ending - 1) + "~" + name.substr(name.size() - ending);
}

std::string task_line(const TaskReport& task, size_t name_width) {
  const std::string start =
      fmt::format("{0:<{1}.{1}} {2:>5.{4}g} {3:>6}", shortened(printable(task.name), name_width),
                  name_width, task.calls, task.trials, task.calls < 100 ? 3 : 5);
  if (!task.best_seconds) return start + (task.problem.empty() ? "  not reached" : "  failed");
  return fmt::format("{} {:>10.4f} {:>10.4f} {:>7.1f}{}", start, *task.default_seconds * 1e3,
                     *task.best_seconds * 1e3, task.operations / *task.best_seconds / 1e9,
                     task.has_converged ? " done" : "");
}

/// The tasks that take longest come first.
std::vector<std::string> table(const TuneReport& report, size_t most_tasks, size_t widest_name) {
  std::vector<TaskReport> tasks = report.tasks;
  std::stable_sort(tasks.begin(), tasks.end(),
                   [](const auto& a, const auto& b) { return latency_of(a) > latency_of(b); });
  size_t width = 4;
  for (const TaskReport& task : tasks) width = std::max(width, task.name.size());
  width = std::min(width, widest_name);
  std::vector<std::string> lines{
      fmt::format("{:<{}} calls trials default ms    best ms GFLOP/s", "task", width)};
  for (size_t i = 0; i < std::min(tasks.size(), most_tasks); ++i) {
    lines.push_back(task_line(tasks[i], width));
  }
  if (tasks.size() > most_tasks)
    lines.push_back(fmt::format("and {} more", tasks.size() - most_tasks));
  return lines;
}

std::string status_line(const TuneReport& report) {
  double before = 0;
  double after = 0;
  size_t reached = 0;
  for (const TaskReport& task : report.tasks) {
    before += task.calls * task.default_seconds.value_or(0);
    after += latency_of(task);
    reached += task.best_seconds ? 1 : 0;
  }
  return fmt::format(
      "{:.1f} s, {} trials, {} of {} tasks: estimated latency {:.4g} ms, untuned {:.4g}",
      report.seconds, report.trials, reached, report.tasks.size(), after * 1e3, before * 1e3);
}

}  // namespace

TuneDisplay::TuneDisplay() {
  const char* terminal = std::getenv("TERM");
  is_terminal_ =
      isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void TuneDisplay::progress(const TuneReport& report) {
  const double pause = is_terminal_ ? seconds_between_tables : seconds_between_lines;
  if (report.seconds < shown_at_seconds_ + pause) return;
  shown_at_seconds_ = report.seconds;
  if (!is_terminal_) return fmt::print(stderr, "{}\n", status_line(report));

  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  const int rows = size.ws_row > 0 ? size.ws_row : 24;
  const int columns = size.ws_col > 0 ? size.ws_col : 80;
  std::vector<std::string> lines = table(report, std::max(rows - 4, 1), std::max(columns - 49, 8));
  lines.push_back(status_line(report));
  // A line that wrapped would spoil the count of lines to go back over.
  std::string screen = lines_drawn_ > 0 ? fmt::format("\r\033[{}A", lines_drawn_) : "";
  for (const std::string& line : lines) screen += fmt::format("{:.{}}\033[K\n", line, columns - 1);
  fmt::print(stderr, "{}", screen);
  lines_drawn_ = lines.size();
}

void TuneDisplay::warn(const std::string& message) {
  clear();
  fmt::print(stderr, "hone: {}\n", message);
}

void TuneDisplay::clear() {
  if (lines_drawn_ > 0) fmt::print(stderr, "\r\033[{}A\033[J", lines_drawn_);
  lines_drawn_ = 0;
}

std::string summarize(const TuneReport& report) {
  std::string text;
  for (const std::string& line : table(report, report.tasks.size(), 100)) text += line + "\n";
  text += status_line(report) + "\n";
  for (const TaskReport& task : report.tasks) {
    if (!task.given_seconds) continue;
    text += fmt::format(
        "your schedule of {} takes {:.4g} ms and is {}\n", printable(task.name),
        *task.given_seconds * 1e3,
        task.given_seconds > task.best_seconds ? "stored, but not the best" : "now the best");
  }
  for (const auto& [cause, count] : report.failed) {
    if (count > 0) text += fmt::format("failed trials: {} {}\n", count, cause);
  }
  if (report.model_correlation) {
    text += fmt::format("rank correlation on unseen trials: {:.2f}", *report.model_correlation);
    if (report.analytic_correlation)
      text += fmt::format("; analytic model alone, {:.2f}", *report.analytic_correlation);
    text += "\n";
  }
  if (report.comparison) {
    constexpr std::array outcomes{"", "; compile keeps the earlier schedules",
                                  "; compile keeps the default schedules"};
    for (const ModelComparison::Run& run : report.comparison->runs) {
      text += fmt::format("whole model{}: {:.4g} ms untuned, {:.4g} ms before, {:.4g} ms now{}\n",
                          dims_text(run.sizes), run.untuned_seconds * 1e3, run.old_seconds * 1e3,
                          run.new_seconds * 1e3, outcomes.at(static_cast<size_t>(run.kept)));
    }
  }
  const auto left = std::count_if(report.tasks.begin(), report.tasks.end(), [](const auto& task) {
    return !task.best_seconds && task.problem.empty();
  });
  if (left > 0) text += fmt::format("{} not reached; run the command again to continue\n", left);
  return text;
}

}  // namespace hone::cli
