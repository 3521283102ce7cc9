#include "tests/replay/train.h"

#include <fmt/format.h>
#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <regex>
#include <sstream>

#include "compiler/backends/cpu/space/features.h"
#include "runtime/base/error.h"
#include "session/problems/kernel/kernel_problem.h"
#include "tuner/prior.h"

namespace hone::replay {
namespace {

constexpr int trees = 160;
constexpr std::pair<const char*, const char*> parameters[] = {
    {"nthread", "1"},           {"verbosity", "0"}, {"tree_method", "hist"},     {"max_bin", "32"},
    {"base_score", "0"},        {"eta", "0.1"},     {"colsample_bynode", "0.3"}, {"max_depth", "6"},
    {"min_child_weight", "0.2"}};
/// Of a logarithm. A greater error pulls no harder.
constexpr double most_error = 0.3;

void check(int status) {
  if (status != 0) throw Error("XGBoost failed: {}", XGBGetLastError());
}

/// Only the order within a task matters, so its errors are centred. Every task weighs the same, and
/// its fast schedules weigh most.
struct Errors {
  std::vector<float> weights;
  std::vector<float> weighted;

  /// `corrections` has one for each observation.
  Errors(std::span<const Observations> tasks, std::span<const float> corrections) {
    for (const Observations& task : tasks) {
      const size_t first = weights.size();
      const double best = std::ranges::min(task, {}, &tuner::Observation::ratio).ratio;
      double total = 0;
      double mean = 0;
      for (const auto& [estimate, ratio] : task) {
        const double weight = std::pow(best / ratio, 2);
        const double error = estimate.log_seconds() + corrections[weights.size()] - std::log(ratio);
        weights.push_back(static_cast<float>(weight));
        weighted.push_back(static_cast<float>(error));
        total += weight;
        mean += weight * error;
      }
      for (size_t i = first; i < weights.size(); ++i) {
        const double error = std::clamp(weighted[i] - mean / total, -most_error, most_error);
        weights[i] /= static_cast<float>(total);
        weighted[i] = static_cast<float>(weights[i] * error);
      }
    }
  }

  double squared() const {
    double sum = 0;
    for (size_t i = 0; i < weights.size(); ++i) sum += weighted[i] * weighted[i] / weights[i];
    return sum;
  }
};

/// XGBoost lists a tree's nodes in the order that a prior does.
std::string text_of(const std::string& dump, const std::vector<std::string>& names) {
  static const std::regex test(R"(\[f(\d+)<(.+)\])");
  static const std::regex leaf("leaf=(.+)");
  std::string text;
  std::istringstream lines(dump);
  for (std::string line; lines >> line;) {
    std::smatch found;
    if (std::regex_search(line, found, test)) {
      text += fmt::format("{}<{} ", names.at(std::stoul(found[1])), std::stof(found[2]));
    } else if (std::regex_search(line, found, leaf)) {
      text += fmt::format("{:.4f} ", std::stod(found[1]));
    }
  }
  text.back() = '\n';
  return text;
}

}  // namespace

Observations observe(const RecordedTask& task) {
  const KernelProblem problem(task.key);
  Observations observations;
  for (const auto& [schedule, ratio] : task.ratios) {
    try {
      observations.push_back({problem.estimate_candidate(schedule), ratio});
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is no longer legal.
    }
  }
  return observations;
}

std::string train_prior(std::span<const Observations> tasks) {
  const std::vector<std::string> names = cpu_feature_names();
  std::vector<float> cells;
  for (const Observations& task : tasks) {
    for (const auto& [estimate, ratio] : task)
      cells.insert(cells.end(), estimate.features.begin(), estimate.features.end());
  }
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(cells.data(), cells.size() / names.size(), names.size(), NAN,
                                   &matrix, 1));
  const std::shared_ptr<void> matrix_owner(matrix, XGDMatrixFree);
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&matrix, 1, &booster));
  const std::shared_ptr<void> booster_owner(booster, XGBoosterFree);
  for (const auto& [name, value] : parameters) check(XGBoosterSetParam(booster, name, value));
  for (int round = 0; round < trees; ++round) {
    bst_ulong count = 0;
    const float* corrections = nullptr;
    check(XGBoosterPredict(booster, matrix, 0, 0, 1, &count, &corrections));
    Errors errors(tasks, {corrections, count});
    check(XGBoosterBoostOneIter(booster, matrix, errors.weighted.data(), errors.weights.data(),
                                count));
  }
  bst_ulong count = 0;
  const char** dumps = nullptr;
  check(XGBoosterDumpModel(booster, "", 0, &count, &dumps));
  std::string text;
  for (const char* dump : std::span(dumps, count)) text += text_of(dump, names);
  return text;
}

double error_left(const tuner::Prior& prior, std::span<const Observations> tasks) {
  std::vector<float> corrections;
  for (const Observations& task : tasks) {
    for (const auto& [estimate, ratio] : task)
      corrections.push_back(static_cast<float>(prior.correction(estimate.features)));
  }
  return Errors(tasks, corrections).squared() /
         Errors(tasks, std::vector<float>(corrections.size())).squared();
}

}  // namespace hone::replay
