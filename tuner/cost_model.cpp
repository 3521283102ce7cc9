#include "tuner/cost_model.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/error.h"
#include "tuner/prior.h"

namespace hone::tuner {
namespace {

struct Regimen {
  int rounds;
  const char* rate;
  const char* share_of_features;  ///< That each tree may use.
};
constexpr Regimen training{40, "0.2", "0.6"};
constexpr Regimen updating{10, "0.35", "1"};

constexpr std::pair<const char*, const char*> parameters[] = {
    // OpenMP's threads spin after a call, which would disturb the timing that follows.
    {"nthread", "1"},        {"verbosity", "0"},
    {"tree_method", "hist"}, {"max_bin", "32"},
    {"max_depth", "6"},      {"min_child_weight", "1"},
    {"base_score", "0"},     {"objective", "reg:squarederror"}};

void check(int status) {
  if (status != 0) throw Error("XGBoost failed: {}", XGBGetLastError());
}

std::shared_ptr<void> make_matrix(std::span<const Estimate* const> estimates) {
  const size_t columns = estimates.front()->features.size() + 1;
  std::vector<float> cells;
  cells.reserve(estimates.size() * columns);
  for (const Estimate* estimate : estimates) {
    for (const float feature : estimate->features) {
      cells.push_back(std::isfinite(feature) ? feature : NAN);
    }
    cells.push_back(static_cast<float>(estimate->log_seconds()));
  }
  HONE_CHECK(cells.size() == estimates.size() * columns);
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromMat_omp(cells.data(), estimates.size(), columns, NAN, &matrix, 1));
  return {matrix, XGDMatrixFree};
}

std::vector<double> untrained_scores(std::span<const Estimate* const> estimates,
                                     const Prior* prior) {
  std::vector<double> scores;
  scores.reserve(estimates.size());
  for (const Estimate* estimate : estimates) {
    scores.push_back(estimate->log_seconds() +
                     (prior != nullptr ? prior->correction(estimate->features) : 0));
  }
  return scores;
}

struct Labels {
  std::vector<float> errors;
  std::vector<float> weights;

  /// `scores` starts with what was predicted for the observations. Only the order within a task
  /// matters, so its errors are centred. The order of its fast candidates matters most, so they
  /// weigh more.
  void add_task(const std::vector<Observation>& observations, std::span<const double> scores) {
    double best = INFINITY;
    for (const Observation& observation : observations) best = std::min(best, observation.ratio);
    const auto weight_of = [&](size_t i) {
      return std::max(0.1, std::pow(best / observations[i].ratio, 2));
    };
    const auto error_of = [&](size_t i) { return std::log(observations[i].ratio) - scores[i]; };
    double total_error = 0;
    double total_weight = 0;
    for (size_t i = 0; i < observations.size(); ++i) {
      total_error += weight_of(i) * error_of(i);
      total_weight += weight_of(i);
    }
    for (size_t i = 0; i < observations.size(); ++i) {
      errors.push_back(static_cast<float>(error_of(i) - total_error / total_weight));
      weights.push_back(static_cast<float>(weight_of(i)));
    }
  }
};

/// Adds a booster's corrections, if there is one, to `scores`.
void correct(const std::shared_ptr<void>& booster, DMatrixHandle matrix,
             std::vector<double>& scores) {
  if (!booster) return;
  bst_ulong count = 0;
  const float* errors = nullptr;
  check(XGBoosterPredict(booster.get(), matrix, 0, 0, 0, &count, &errors));
  HONE_CHECK(count == scores.size());
  for (size_t i = 0; i < scores.size(); ++i) scores[i] += errors[i];
}

/// A booster for the errors that `prior` and `base` leave. There is none without observations.
std::shared_ptr<void> boost(std::span<const std::vector<Observation>> tasks, const Prior* prior,
                            const std::shared_ptr<void>& base, const Regimen& regimen) {
  std::vector<const Estimate*> estimates;
  for (const std::vector<Observation>& observations : tasks) {
    for (const Observation& observation : observations) estimates.push_back(&observation.estimate);
  }
  if (estimates.empty()) return nullptr;
  const std::shared_ptr<void> owner = make_matrix(estimates);
  DMatrixHandle matrix = owner.get();
  std::vector<double> scores = untrained_scores(estimates, prior);
  correct(base, matrix, scores);
  Labels labels;
  for (const std::vector<Observation>& observations : tasks)
    labels.add_task(observations, std::span(scores).subspan(labels.errors.size()));
  check(XGDMatrixSetFloatInfo(matrix, "label", labels.errors.data(), labels.errors.size()));
  check(XGDMatrixSetFloatInfo(matrix, "weight", labels.weights.data(), labels.weights.size()));

  BoosterHandle handle = nullptr;
  check(XGBoosterCreate(&matrix, 1, &handle));
  std::shared_ptr<void> booster(handle, XGBoosterFree);
  for (const auto& [name, value] : parameters) check(XGBoosterSetParam(handle, name, value));
  check(XGBoosterSetParam(handle, "eta", regimen.rate));
  check(XGBoosterSetParam(handle, "colsample_bytree", regimen.share_of_features));
  for (int round = 0; round < regimen.rounds; ++round)
    check(XGBoosterUpdateOneIter(handle, round, matrix));
  return booster;
}

}  // namespace

void CostModel::train(std::span<const std::vector<Observation>> tasks) {
  base_ = boost(tasks, prior_, nullptr, training);
  recent_.reset();
}

void CostModel::update(std::span<const std::vector<Observation>> tasks) {
  recent_ = boost(tasks, prior_, base_, updating);
}

std::vector<double> CostModel::predict(std::span<const Estimate* const> estimates) const {
  std::vector<double> scores = untrained_scores(estimates, prior_);
  if ((!base_ && !recent_) || estimates.empty()) return scores;
  const std::shared_ptr<void> matrix = make_matrix(estimates);
  correct(base_, matrix.get(), scores);
  correct(recent_, matrix.get(), scores);
  return scores;
}

}  // namespace hone::tuner
