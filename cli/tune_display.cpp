#include "cli/tune_display.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "cli/flags.h"
#include "cli/terminal/fit.h"
#include "cli/terminal/task_table.h"
#include "session/base/text.h"
#include "session/problems/source/settings.h"

namespace hone::cli {
namespace {

constexpr double seconds_between_tables = 0.2;
constexpr double seconds_between_lines = 5;

std::string status_line(const TuneReport& report) {
  double before = 0;
  double after = 0;
  size_t reached = 0;
  for (const TaskReport& task : report.tasks) {
    before += task.calls * task.default_seconds.value_or(0);
    after += task.calls * task.best_seconds.value_or(0);
    reached += task.best_seconds ? 1 : 0;
  }
  if (report.tasks.empty() && !report.activity.empty())
    return fmt::format("{:.1f} s", report.seconds);
  return fmt::format("{:.1f} s, {} trials, {} of {} tasks: estimated latency {} ms, untuned {}",
                     report.seconds, report.trials, reached, report.tasks.size(),
                     figure(after * 1e3), figure(before * 1e3));
}

std::string duration_text(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(std::max(seconds, 0.0)));
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string regions_text(const std::vector<RegionReport>& regions) {
  if (regions.empty()) return "";
  std::string text = fmt::format("other layouts and fusion: {} timed, {} kept\n", regions.size(),
                                 std::ranges::count_if(regions, &RegionReport::is_kept));
  for (const RegionReport& each : regions) {
    if (!each.is_kept) continue;
    text += fmt::format("  {}: {} takes {:.0f}% less time\n", printable(each.region),
                        each.alternative, 100 * (1 - each.ratio));
  }
  return text;
}

std::string mix_text(const MixReport& mix) {
  constexpr size_t most_named = 5;
  std::string text =
      fmt::format("precisions: {}; the error is {:.2g}, at {:.2f} times the speed of untuned f32\n",
                  mix.precisions, mix.error, mix.speedup);
  const size_t named = std::min(mix.wide_layers.size(), most_named);
  for (const WideLayer& layer : std::span(mix.wide_layers).first(named)) {
    text += fmt::format("  {} stays {}, though {} is faster\n", printable(layer.label),
                        layer.alternative, layer.fastest);
  }
  if (named < mix.wide_layers.size())
    text += fmt::format("  `hone report` names {} more\n", mix.wide_layers.size() - named);
  return text;
}

}  // namespace

double TuneDisplay::share_done(const TuneReport& report) const {
  return std::min(1.0, limit_.time ? report.seconds / limit_.time->count()
                                   : static_cast<double>(report.trials) /
                                         static_cast<double>(limit_.trials.value()));
}

/// A search ends sooner if every task stops improving, so a time limit is only a bound.
std::string TuneDisplay::time_left(const TuneReport& report) const {
  if (!report.activity.empty()) return report.activity;
  if (limit_.time)
    return "at most " + duration_text(limit_.time->count() - report.seconds) + " left";
  if (report.trials == 0) return "starting";
  const double spent = report.seconds - search_began_at_seconds_.value();
  return "about " + duration_text(spent / share_done(report) - spent) + " left";
}

/// "[######--------------]  30%, at most 63 s left".
std::string TuneDisplay::progress_line(const TuneReport& report, size_t columns) const {
  constexpr size_t room_for_text = 34;
  const double share = share_done(report);
  std::string text = fmt::format("{:3.0f}%, {}", std::floor(100 * share), time_left(report));
  if (columns < room_for_text + 5) return text;
  const size_t width = std::min<size_t>(columns - room_for_text, 40);
  const std::string filled(static_cast<size_t>(share * static_cast<double>(width)), '#');
  return fmt::format("[{:-<{}}] {}", filled, width, text);
}

void TuneDisplay::progress(const TuneReport& report) {
  if (!search_began_at_seconds_) search_began_at_seconds_ = report.seconds;
  const std::optional<TerminalSize> size = terminal_size(stderr);
  const double pause = size ? seconds_between_tables : seconds_between_lines;
  // The next report may be a while in coming.
  const bool is_due = size && !report.activity.empty();
  if (report.seconds < shown_at_seconds_ + pause && !is_due) return;
  shown_at_seconds_ = report.seconds;
  if (!size) return fmt::print(stderr, "{}; {}\n", status_line(report), time_left(report));

  // Some terminals wrap as soon as the last column is written.
  const size_t columns = std::max<size_t>(size->columns, 2) - 1;
  std::vector<std::string> below = wrapped(status_line(report), columns);
  below.resize(std::min(below.size(), size->rows / 3));
  below.push_back(progress_line(report, columns));
  std::vector<std::string> lines = task_table(report.tasks, {columns, size->rows - below.size()});
  lines.insert(lines.end(), below.begin(), below.end());
  draw(lines, columns);
}

/// The cursor rests at the table's first character. A terminal that is resized may break lines
/// anew, but keeps the cursor on its character, so the next table still covers this one.
void TuneDisplay::draw(const std::vector<std::string>& lines, size_t columns) {
  std::string screen = "\r";
  for (const std::string& line : lines) {
    screen += first_columns(line, columns);
    screen += &line == &lines.back() ? "\033[J\r" : "\033[K\n";
  }
  if (lines.size() > 1) screen += fmt::format("\033[{}A", lines.size() - 1);
  fmt::print(stderr, "{}", screen);
  is_drawn_ = true;
}

void TuneDisplay::warn(const std::string& message) {
  clear();
  fmt::print(stderr, "hone: {}\n", message);
}

void TuneDisplay::clear() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\033[J", stderr);
}

std::string summarize(const TuneReport& report) {
  TerminalSize room = TerminalSize::unlimited();
  room.columns = terminal_size(stdout).value_or(room).columns;
  std::string text;
  for (const std::string& line : task_table(report.tasks, room)) text += line + "\n";
  text += status_line(report) + "\n";
  for (const TaskReport& task : report.tasks) {
    if (task.parameters)
      text += fmt::format("best for {}: {}\n", printable(task.name),
                          source::in_one_line(*task.parameters));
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
  text += regions_text(report.regions);
  if (report.mix) text += mix_text(*report.mix);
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
