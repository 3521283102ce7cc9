#include "cli/terminal/task_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <utility>

#include "session/base/text.h"

namespace hone::cli {
namespace {

/// Columns give way before names get shorter than this.
constexpr size_t least_name_width = 20;

struct Column {
  std::string_view heading;
  std::string (*cell)(const TaskReport&);
};

constexpr std::array<Column, 6> all_columns{{
    {"calls",
     [](const TaskReport& task) {
       return fmt::format("{:.{}g}", task.calls, task.calls < 100 ? 3 : 5);
     }},
    {"trials", [](const TaskReport& task) { return std::to_string(task.trials); }},
    {"default ms",
     [](const TaskReport& task) {
       return task.default_seconds ? figure(1e3 * *task.default_seconds) : "";
     }},
    {"  best ms",
     [](const TaskReport& task) -> std::string {
       if (task.best_seconds) return figure(1e3 * *task.best_seconds);
       return task.problem.empty() ? "not reached" : "failed";
     }},
    {"GFLOP/s",
     [](const TaskReport& task) {
       return task.best_seconds && task.operations > 0
                  ? figure(task.operations / *task.best_seconds / 1e9)
                  : "";
     }},
    {"", [](const TaskReport& task) -> std::string { return task.has_converged ? "done" : ""; }},
}};

/// The order in which they give way. The best time always stays.
constexpr std::array<size_t, 5> spare_columns{4, 0, 5, 1, 2};

/// "dense[batch=1,seq=64]" becomes "dense[1,64]".
std::string without_names_of_sizes(const std::string& name) {
  std::string brief;
  for (const char c : name) {
    const size_t start = c == '=' ? brief.find_last_of("[,") : std::string::npos;
    if (start == std::string::npos) {
      brief += c;
    } else {
      brief.resize(start + 1);
    }
  }
  return brief;
}

/// Like tasks differ in their sizes, and in the number that comes before those, so the middle goes.
std::string shortened(const std::string& name, size_t width) {
  if (columns_of(name) <= width) return name;
  const size_t sizes = columns_of(name.substr(std::min(name.rfind('['), name.size())));
  const size_t ending = std::min(sizes + 4, 2 * width / 3);
  return fmt::format("{}~{}", first_columns(name, width - ending - 1), last_columns(name, ending));
}

size_t widest(const std::vector<std::string>& cells) {
  size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, columns_of(cell));
  return width;
}

/// The cells of each column that fits, with the heading first.
std::vector<std::vector<std::string>> figures_of(const std::vector<TaskReport>& tasks,
                                                 size_t room) {
  std::vector<std::vector<std::string>> columns;
  size_t used = 0;
  for (const Column& column : all_columns) {
    std::vector<std::string>& cells = columns.emplace_back(1, std::string(column.heading));
    for (const TaskReport& task : tasks) cells.push_back(column.cell(task));
    used += 1 + widest(cells);
  }
  for (const size_t spare : spare_columns) {
    if (used > room) used -= 1 + widest(std::exchange(columns[spare], {}));
  }
  std::erase_if(columns, [](const auto& cells) { return widest(cells) == 0; });
  return columns;
}

}  // namespace

std::vector<std::string> task_table(std::vector<TaskReport> tasks, TerminalSize room) {
  if (room.rows < 2) return {};
  std::ranges::stable_sort(tasks, std::greater(), [](const TaskReport& task) {
    return task.calls * task.best_seconds.value_or(0);
  });
  const size_t count = tasks.size();
  if (count >= room.rows) tasks.resize(room.rows - 2);

  std::vector<std::string> names{"task"};
  for (const TaskReport& task : tasks) names.push_back(printable(task.name));
  const size_t kept_for_names = std::min({widest(names), least_name_width, room.columns});
  const auto columns = figures_of(tasks, room.columns - kept_for_names);
  size_t used = 0;
  for (const auto& cells : columns) used += 1 + widest(cells);
  const size_t most = std::max(room.columns, used + 4) - used;
  if (widest(names) > most) std::ranges::transform(names, names.begin(), without_names_of_sizes);
  const size_t name_width = std::min(widest(names), most);

  std::vector<std::string> lines;
  for (const std::string& name : names) {
    std::string& line = lines.emplace_back(shortened(name, name_width));
    line.append(name_width - columns_of(line), ' ');
  }
  for (const std::vector<std::string>& cells : columns) {
    const size_t width = widest(cells);
    for (size_t i = 0; i < lines.size(); ++i) lines[i] += fmt::format(" {:>{}}", cells[i], width);
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  if (count > tasks.size()) lines.push_back(fmt::format("and {} more", count - tasks.size()));
  return lines;
}

}  // namespace hone::cli
