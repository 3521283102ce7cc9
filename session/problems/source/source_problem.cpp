#include "session/problems/source/source_problem.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/json.h"
#include "session/problems/source/includes.h"

namespace hone::source {
namespace {

using Json = nlohmann::json;

std::string hash_of(std::string_view bytes) { return to_string(content_hash(bytes)); }

std::vector<std::string> texts_of(const std::vector<Expr>& formulas) {
  std::vector<std::string> texts;
  for (const Expr& formula : formulas) texts.push_back(hone::to_text(formula));
  return texts;
}

Json json_of(const Entry& entry) {
  return {entry.source.filename().string(), entry.function, texts_of(entry.grid),
          texts_of(entry.block), hone::to_text(entry.shared_bytes)};
}

Json json_of(const Argument& argument) {
  return {argument.name, argument.role, hone::to_text(argument.type), hone::to_text(argument.value),
          argument.low,  argument.high};
}

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string task_text(const ProblemFile& problem) {
  Json rest{json_of(problem.tuned), json_of(problem.reference), problem.flags_for({}),
            problem.tolerance.value_or(-1)};
  for (const Argument& argument : problem.arguments) rest.push_back(json_of(argument));
  for (const std::filesystem::path& file : files_of(problem))
    rest.push_back(hash_of(read_source(file)));
  Json parameters = Json::array();
  for (const auto& [name, values] : problem.parameters)
    parameters.push_back({{"name", name}, {"values", values}});
  return fmt::format("{}{}\n", task_prefix,
                     text_of({{"function", problem.tuned.function},
                              {"parameters", parameters},
                              {"constraints", texts_of(problem.constraints)},
                              {"code", hash_of(text_of(rest))}}));
}

SourceProblem::SourceProblem(StoredTask key, std::optional<TrialTask> trial) try
    : key_(std::move(key)), trial_(std::move(trial)) {
  const Json json = parse_json(key_.kernel.substr(task_prefix.size()));
  for (const Json& each : json.at("parameters")) {
    const Parameter& parameter =
        parameters_.emplace_back(Parameter{each.at("name"), each.at("values")});
    if (parameter.values.empty()) throw InputError("a stored parameter has no values");
    families_[0].choices.push_back({parameter.name, parameter.values});
  }
  for (const Json& each : json.at("constraints"))
    constraints_.push_back(substitute(parse_formula(each.get<std::string>(), "constraint"),
                                      {key_.sizes.begin(), key_.sizes.end()}));
  feature_set_ = text_of({json.at("function"), json.at("parameters")});
} catch (const Json::exception& error) {
  throw InputError("a stored problem is damaged: {}", message_of(error));
}

TrialTask SourceProblem::trial_task(uint64_t seed) const {
  if (!trial_) {
    throw InputError(
        "the database does not hold the code of {}; to repeat a setting, put it in a file and run "
        "`hone tune PROBLEM --schedule FILE`",
        key_.name);
  }
  TrialTask task = *trial_;
  task.seed = seed;
  return task;
}

Setting SourceProblem::setting_at(const tuner::Point& point) const {
  Setting setting;
  for (size_t i = 0; i < parameters_.size(); ++i)
    setting.emplace_back(parameters_[i].name, parameters_[i].values[point.options[i]]);
  return setting;
}

std::string SourceProblem::candidate_at(const tuner::Point& point) const {
  return to_text(setting_at(point));
}

tuner::Point SourceProblem::nearest_point(const std::string& candidate) const {
  tuner::Point point{0, std::vector<size_t>(parameters_.size())};
  for (const auto& [name, value] : parse_setting(candidate)) {
    const auto parameter = std::ranges::find(parameters_, name, &Parameter::name);
    if (parameter == parameters_.end()) continue;
    const auto distance = [&](const std::string& option) {
      return std::pair(option != value,
                       std::abs(std::atof(option.c_str()) - std::atof(value.c_str())));
    };
    point.options[parameter - parameters_.begin()] =
        std::ranges::min_element(parameter->values, {}, distance) - parameter->values.begin();
  }
  return point;
}

bool SourceProblem::allows(const tuner::Point& point) const {
  if (constraints_.empty()) return true;
  const Bindings values = integers_of(setting_at(point));
  return std::ranges::all_of(constraints_,
                             [&](const Expr& each) { return evaluate_size(each, values) != 0; });
}

}  // namespace hone::source
