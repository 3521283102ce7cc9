#include "session/planning/other_targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/emit/llvm/described_target.h"
#include "runtime/target/identity.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

/// The flags that would give, in place of `target`, one that the task counts for.
std::string flags_for(const Database& database, const StoredTask& task, const Target& target) {
  const Target& wanted = task.target;
  std::vector<std::pair<std::string, Target>> named{{"", target}, {"cpu", host_target()}};
  for (auto& pool : database.pools()) named.emplace_back(std::move(pool));
  try {
    named.emplace_back(wanted.triple + ":" + wanted.cpu,
                       described_target(wanted.triple, wanted.cpu));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
                                 // Not every target has a description.
  }
  for (auto [name, candidate] : named) {
    std::vector<std::string> flags;
    if (!name.empty()) flags.push_back("--target " + name);
    if (std::exchange(candidate.threads, wanted.threads) != wanted.threads)
      flags.push_back(fmt::format("--threads {}", wanted.threads));
    if (counts_for(task, candidate)) return fmt::to_string(fmt::join(flags, " "));
  }
  return "--target with a file that holds its target_details from `hone db list --json`";
}

}  // namespace

bool is_legal(const Kernel& kernel, const Schedule& schedule, const Target& target) try {
  generator_for(schedule, target).check(kernel, schedule, target);
  return true;
} catch (const InputError&) {
  return false;
}

std::string explain_other_target(const Database& database, const std::vector<TaskSummary>& tasks,
                                 const Target& target) {
  const auto how_far = [&](const TaskSummary& each) {
    return identity_distance(each.task.target, target).value_or(INFINITY);
  };
  const TaskSummary& nearest = *std::ranges::min_element(tasks, {}, how_far);
  std::vector<std::string> fields;
  for (const auto& [field, there, here] : identity_differences(nearest.task.target, target))
    fields.push_back(fmt::format("{} ({} there, {} here)", field, there, here));
  return fmt::format(
      "it is tuned only for a target that differs in {}; pass {}, or run `hone tune`{}",
      fmt::join(fields, " and "), flags_for(database, nearest.task, target),
      std::isinf(how_far(nearest)) ? "" : ", which tries that target's best first");
}

}  // namespace hone
