#include "api/verdict.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "compiler/codegen/compile_kernel.h"
#include "runtime/json.h"

namespace hone {
namespace {

std::string measured_default(const Database& database, const std::string& task_key) {
  for (StoredTrial& trial : database.trials(task_key)) {
    if (trial.is_default && trial.generator == generator_version) return std::move(trial.schedule);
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
    : key_(verdict_key(model.target, kernels_of(model))) {
  const std::optional<std::string> text = database.verdict(model.target, kernels_of(model));
  if (!text) return;
  try {
    const nlohmann::json verdict = parse_json(*text);
    verdict.at("rejections").get_to(rejections_);
    time_to_check = std::chrono::duration<double>(verdict.value("seconds_to_check", 0.0));
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the database's verdict on this model is damaged: {}", error.what());
  }
}

std::vector<Winner> Verdict::winners(const Database& database, const std::string& task_key) const {
  std::vector<Winner> winners = database.winners(task_key, generator_version, INT_MAX);
  const auto found = rejections_.find(task_key);
  if (found == rejections_.end() || winners.empty()) return winners;
  const auto& [rejected, kept] = found->second;
  if (!rejected.empty() && rejected != winners[0].schedule) return winners;
  auto first = std::ranges::find(winners, kept, &Winner::schedule);
  if (first == winners.end())
    first = std::ranges::find(winners, measured_default(database, task_key), &Winner::schedule);
  if (first != winners.end()) winners.erase(winners.begin(), first);
  return winners;
}

bool Verdict::awaits_check(const std::string& task_key) const {
  const auto found = rejections_.find(task_key);
  return found != rejections_.end() && found->second.first.empty();
}

void Verdict::hold(const Database& database, const std::string& task_key) {
  const std::vector<Winner> present = winners(database, task_key);
  rejections_[task_key] = {"", present.empty() ? "" : present[0].schedule};
}

void Verdict::accept(const std::string& task_key) { rejections_.erase(task_key); }

void Verdict::reject(const Database& database, const std::string& task_key, bool to_default) {
  const std::optional<Winner> best = database.best(task_key, generator_version);
  if (!best) return accept(task_key);
  const std::string kept = to_default ? "" : winners(database, task_key).at(0).schedule;
  rejections_[task_key] = {best->schedule, kept};
}

void Verdict::store(Database& database) const {
  const nlohmann::json verdict{{"rejections", rejections_},
                               {"seconds_to_check", time_to_check.count()}};
  database.set_verdict(key_, verdict.dump());
}

}  // namespace hone
