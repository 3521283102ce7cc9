#include "tuner/cost_model.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace hone {
namespace {

constexpr int boosting_rounds = 40;

constexpr std::pair<const char*, const char*> parameters[] = {
    // OpenMP's threads spin after a call, which would disturb the timing that follows.
    {"nthread", "1"},          {"verbosity", "0"},
    {"tree_method", "hist"},   {"max_bin", "32"},
    {"max_depth", "6"},        {"eta", "0.2"},
    {"min_child_weight", "1"}, {"colsample_bytree", "0.6"},
    {"base_score", "0"},       {"objective", "reg:squarederror"}};

void check(int status) {
  if (status != 0) throw Error("XGBoost failed: {}", XGBGetLastError());
}

double log_seconds(const Estimate& estimate) { return std::log(std::max(estimate.seconds, 1e-12)); }

std::shared_ptr<void> make_matrix(std::span<const Estimate* const> estimates) {
  const size_t columns = estimates.front()->features.size() + 1;
  std::vector<float> cells;
  cells.reserve(estimates.size() * columns);
  for (const Estimate* estimate : estimates) {
    for (const float feature : estimate->features) {
      cells.push_back(std::isfinite(feature) ? feature : NAN);
    }
    cells.push_back(static_cast<float>(log_seconds(*estimate)));
  }
  HONE_CHECK(cells.size() == estimates.size() * columns);
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(cells.data(), estimates.size(), columns, NAN, &matrix, 1));
  return {matrix, XGDMatrixFree};
}

struct TrainingSet {
  std::vector<const Estimate*> estimates;
  std::vector<float> errors;
  std::vector<float> weights;

  /// Only the order within a task matters, so its errors are centred. The order of its fast
  /// schedules matters most, so they weigh more.
  void add_task(const std::vector<Observation>& observations) {
    double best = INFINITY;
    for (const Observation& observation : observations) best = std::min(best, observation.ratio);
    const auto weight_of = [&](const Observation& seen) {
      return std::max(0.1, best / seen.ratio);
    };
    const auto error_of = [](const Observation& seen) {
      return std::log(seen.ratio) - log_seconds(seen.estimate);
    };
    double total_error = 0;
    double total_weight = 0;
    for (const Observation& observation : observations) {
      total_error += weight_of(observation) * error_of(observation);
      total_weight += weight_of(observation);
    }
    for (const Observation& observation : observations) {
      estimates.push_back(&observation.estimate);
      errors.push_back(static_cast<float>(error_of(observation) - total_error / total_weight));
      weights.push_back(static_cast<float>(weight_of(observation)));
    }
  }
};

}  // namespace

void CostModel::train(std::span<const std::vector<Observation>> tasks) {
  TrainingSet set;
  for (const std::vector<Observation>& observations : tasks) set.add_task(observations);
  if (set.estimates.empty()) return;

  const std::shared_ptr<void> owner = make_matrix(set.estimates);
  DMatrixHandle matrix = owner.get();
  check(XGDMatrixSetFloatInfo(matrix, "label", set.errors.data(), set.errors.size()));
  check(XGDMatrixSetFloatInfo(matrix, "weight", set.weights.data(), set.weights.size()));
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&matrix, 1, &booster));
  booster_ = {booster, XGBoosterFree};
  for (const auto& [name, value] : parameters) check(XGBoosterSetParam(booster, name, value));
  for (int round = 0; round < boosting_rounds; ++round) {
    check(XGBoosterUpdateOneIter(booster, round, matrix));
  }
}

std::vector<double> CostModel::predict(std::span<const Estimate* const> estimates) const {
  std::vector<double> scores;
  scores.reserve(estimates.size());
  for (const Estimate* estimate : estimates) scores.push_back(log_seconds(*estimate));
  if (!booster_ || estimates.empty()) return scores;

  const std::shared_ptr<void> matrix = make_matrix(estimates);
  bst_ulong count = 0;
  const float* errors = nullptr;
  check(XGBoosterPredict(booster_.get(), matrix.get(), 0, 0, 0, &count, &errors));
  HONE_CHECK(count == scores.size());
  for (size_t i = 0; i < scores.size(); ++i) scores[i] += errors[i];
  return scores;
}

}  // namespace hone
