#include "compiler/backends/cpu/space/families.h"

#include <algorithm>

#include "compiler/backends/cpu/space/arrange_loops.h"
#include "compiler/schedule/cache_inputs.h"
#include "compiler/schedule/rewrites/running_softmax.h"

namespace hone::cpu {
namespace {

/// Whether an earlier nest could run inside the last one.
bool can_tile(const Structure& structure) {
  return structure.nests.back().stage.kind != Stage::Kind::scatter &&
         std::ranges::any_of(structure.nests,
                             [&](const Nest& nest) { return can_run_in_pieces(structure, nest); });
}

class CpuSubspace final : public Subspace {
 public:
  CpuSubspace(Structure structure, Target target, const SpaceOptions& options)
      : analysis_{std::move(structure)},
        target_(std::move(target)),
        cold_constants_(options.cold_constants) {
    analysis_.caches = cache_inputs(analysis_.structure.kernel);
    for (const Nest& nest : analysis_.structure.nests)
      analysis_.profiles.push_back(profile_of(analysis_.structure, nest, options.sizes));
  }

  /// Staged nests pass whole tensors through memory, so arithmetic is not their limit. A running
  /// softmax does not pay, since a register tile would take an exponential for each product.
  std::vector<LoopFamily> families(bool only_compute_bound) override {
    const auto runs_softmax = [](const Nest& nest) {
      return as_running_softmax(nest.stage).has_value();
    };
    if (only_compute_bound && std::ranges::any_of(analysis_.structure.nests, runs_softmax))
      return {};
    std::vector<LoopFamily> found;
    if (!only_compute_bound) found.push_back(family(false));
    if (can_tile(analysis_.structure)) found.push_back(family(true));
    return found;
  }

  Estimate estimate(const std::vector<StageSchedule>& stages) override {
    return estimate_plan(analysis_, plan_of(analysis_.structure, stages), target_, cold_constants_);
  }

 private:
  LoopFamily family(bool is_tiled) const {
    LoopFamily made{is_tiled ? "tiled" : "staged"};
    std::vector<NestChoices> nests;
    for (size_t nest = 0; nest < analysis_.profiles.size(); ++nest) {
      const bool is_cut = !is_tiled || nest + 1 == analysis_.profiles.size();
      nests.emplace_back(analysis_, nest, is_cut, target_, made.choices);
    }
    made.loops = [this, is_tiled, nests = std::move(nests),
                  links = link_axes(analysis_)](const Selection& selection) {
      std::vector<NestDecisions> decisions;
      decisions.reserve(nests.size());
      for (const NestChoices& nest : nests) decisions.push_back(nest.decide(selection));
      return arrange_loops(analysis_, links, decisions, is_tiled, target_);
    };
    return made;
  }

  Analysis analysis_;
  Target target_;
  bool cold_constants_;
};

}  // namespace

std::unique_ptr<Subspace> make_subspace(Structure structure, const Target& target,
                                        const SpaceOptions& options) {
  return std::make_unique<CpuSubspace>(std::move(structure), target, options);
}

}  // namespace hone::cpu
