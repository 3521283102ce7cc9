#include "session/planning/verdict.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "compiler/backends/compile_kernel.h"
#include "database/parts.h"
#include "runtime/base/json.h"

namespace hone {
namespace {

/// Stands for the default schedule, which always passes, before it has a record.
constexpr const char* default_record = "default";

std::vector<Winner> all_winners(const Database& database, const std::string& task_key) {
  return database.winners(task_key, generator_version, INT_MAX);
}

std::string measured_default(const Database& database, const std::string& task_key, int generator) {
  for (StoredTrial& trial : database.trials(task_key)) {
    if (trial.is_default && trial.generator == generator) return std::move(trial.schedule);
  }
  return "";
}

}  // namespace

std::string Verdict::kernels_of(const Model& model) {
  std::string text;
  for (const ModelKernel& kernel : model.kernels) {
    text += fmt::format("\n{} {}", kernel.calls.size(), kernel.text);
  }
  return text;
}

Verdict::Verdict(const Database& database, const Model& model)
    : key_(verdict_key(model.target, kernels_of(model))), needs_check_(!model.is_one_call()) {
  const std::optional<std::string> text = database.verdict(model.target, kernels_of(model));
  if (!text) return;
  try {
    const nlohmann::json verdict = parse_json(*text);
    verdict.at("rejections").get_to(rejections_);
    stored_time_ = time_to_check =
        std::chrono::duration<double>(verdict.value("seconds_to_check", 0.0));
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the database's verdict on this model is damaged: {}", error.what());
  }
}

Verdict::Outcomes Verdict::own_outcomes(const Database& database,
                                        const std::string& task_key) const {
  std::vector<Check> checks = database.checks(task_key);
  checks.insert(checks.end(), unstored_.begin(), unstored_.end());
  Outcomes outcomes;
  for (const Check& check : checks) {
    if (check.task == task_key && check.model == key_) outcomes[check.record] = check.passed;
  }
  return outcomes;
}

Verdict::Outcomes Verdict::outcomes_to_follow(const Database& database, const std::string& task_key,
                                              const std::vector<Winner>& winners) const {
  Outcomes outcomes = own_outcomes(database, task_key);
  if (!outcomes.empty()) return outcomes;
  if (const auto found = rejections_.find(task_key);
      found != rejections_.end() && found->second.first == winners.at(0).schedule) {
    return {{winners[0].record, false}, {record_id(task_key, found->second.second), true}};
  }
  if (!needs_check_) return {};
  for (const Check& check : database.checks(task_key))
    outcomes.try_emplace(check.record, true).first->second &= check.passed;
  return outcomes;
}

Verdict::Choice Verdict::choose(const Database& database, const std::string& task_key) const {
  Choice choice{all_winners(database, task_key)};
  std::vector<Winner>& winners = choice.winners;
  if (winners.empty()) return choice;
  const Outcomes outcomes = outcomes_to_follow(database, task_key, winners);
  const auto may_be_used = [&](const Winner& winner) {
    const auto found = outcomes.find(winner.record);
    if (found != outcomes.end()) return found->second;
    return outcomes.empty() || (!needs_check_ && &winner == winners.data());
  };
  if (may_be_used(winners[0])) return choice;
  const std::string fallback = measured_default(database, task_key, winners[0].generator);
  const auto first = std::ranges::find_if(winners, [&](const Winner& winner) {
    return winner.schedule == fallback || may_be_used(winner);
  });
  if (first == winners.end()) {
    // With no default on record, an unchecked winner may be all that runs. A rejected one is not.
    if (outcomes.contains(winners[0].record)) winners.clear();
    return choice;
  }
  choice.awaits_check = first != winners.begin() && !outcomes.contains(winners[0].record);
  choice.is_default = first->schedule == fallback;
  winners.erase(winners.begin(), first);
  return choice;
}

void Verdict::hold(const Database& database, const std::string& task_key) {
  if (!own_outcomes(database, task_key).empty()) return;
  const std::vector<Winner> present = choose(database, task_key).winners;
  if (!present.empty()) unstored_.push_back({task_key, key_, present[0].record, true});
  unstored_.push_back({task_key, key_, default_record, true});
}

void Verdict::accept(const Database& database, const std::string& task_key) {
  if (const std::optional<Winner> best = database.best(task_key, generator_version))
    unstored_.push_back({task_key, key_, best->record, true});
}

void Verdict::reject(const Database& database, const std::string& task_key, bool to_default) {
  const std::vector<Winner> winners = all_winners(database, task_key);
  const Outcomes outcomes = own_outcomes(database, task_key);
  for (const Winner& winner : winners) {
    const bool was_judged = outcomes.contains(winner.record);
    // If the best was the earlier choice too, only another task's new winner lost.
    if (was_judged ? to_default : &winner == winners.data())
      unstored_.push_back({task_key, key_, winner.record, false});
  }
}

void Verdict::store(Database& database) {
  database.set_checks(std::exchange(unstored_, {}));
  if (time_to_check == std::exchange(stored_time_, time_to_check)) return;
  const nlohmann::json verdict{{"rejections", rejections_},
                               {"seconds_to_check", time_to_check.count()}};
  database.set_verdict(key_, verdict.dump());
}

std::vector<std::string> Verdict::parts(const Database& database,
                                        const std::string& task_key) const {
  std::vector<std::string> parts{part_of_check({task_key, key_, default_record})};
  for (const Winner& winner : all_winners(database, task_key))
    parts.push_back(part_of_check({task_key, key_, winner.record}));
  return parts;
}

}  // namespace hone
