#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "session/model/runs.h"
#include "session/planning/variants.h"

namespace hone {

/// A model with one region's layout or fusion changed.
struct Alternative {
  Weighed change;                 ///< Its ratio is an estimate until it is timed.
  std::set<std::string> kernels;  ///< The texts of those that the change adds or takes away.
  double saving = 0;              ///< The share of the model's time that it may save.
  std::shared_ptr<Model> model;

  bool overlaps(const Alternative& other) const;
};

struct Alternatives {
  std::vector<Alternative> promising;  ///< The greatest saving first.
  std::vector<Weighed> ruled_out;
  std::chrono::duration<double> run_time{};  ///< Of all the runs together, by estimate.
};

/// Estimates each alternative to the layouts and fusion of `model` that is not `known`. Once `stop`
/// is requested, it gives those that it has.
Alternatives list_alternatives(const Variants& variants, const Model& model,
                               const std::vector<ModelRun>& runs, const std::vector<Weighed>& known,
                               const std::stop_token& stop);

/// Deals alternatives into groups, in each of which none overlaps another. Each goes to the first
/// group that it can.
std::vector<std::vector<Alternative>> without_overlaps(
    const std::vector<Alternative>& alternatives);

}  // namespace hone
