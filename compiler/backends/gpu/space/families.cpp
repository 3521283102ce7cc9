#include "compiler/backends/gpu/space/families.h"

#include <algorithm>
#include <iterator>

#include "compiler/backends/gpu/space/estimate.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/schedulers.h"
#include "compiler/schedule/placements.h"

namespace hone::gpu {
namespace {

/// Whether the stage only pads a tensor for reductions to read. A guarded load costs a GPU far less
/// than another launch and another pass through memory.
bool is_padding(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::map || kernel.is_output(stage.name) ||
      stage.value->op != Op::select || !is_data_free(stage.value[0]) ||
      stage.value[1]->op != Op::load || !stage.value[2]->args.empty())
    return false;
  return std::ranges::all_of(kernel.stages, [&](const Stage& other) {
    const std::vector<Expr> loads = Nest{other}.loads();
    return other.kind == Stage::Kind::reduce ||
           std::ranges::count(loads, stage.name, [](auto& e) { return e->name; }) == 0;
  });
}

/// The end of the run of nests from `first` that are worth one launch; `first` + 1 if none is.
size_t end_of_rows(const Fuser& fuser, size_t first) {
  // With no rows, one block does it all.
  constexpr int64_t most_points_without_rows = 1 << 16;
  // Each adds a barrier. PoCL takes minutes to compile a launch that has a dozen.
  constexpr size_t most_nests = 8;
  const Structure& structure = fuser.structure();
  size_t end = first;
  int64_t points = 0;
  for (; end < std::min(structure.nests.size(), first + most_nests); ++end) {
    const Nest& nest = structure.nests[end];
    points += planned_count(nest.axes(), fuser.sizes());
    if (!can_take_rows(fuser, nest) ||
        (common_row_axes(structure, first, end) == 0 && points > most_points_without_rows))
      break;
  }
  return std::max(end, first + 1);
}

/// Gives nothing if a shape that is asked for applies to no nest.
std::optional<LoopFamily> family_of(const Fuser& fuser, const Gpu& gpu, bool uses_shared,
                                    bool joins_rows) {
  const std::vector<Nest>& nests = fuser.structure().nests;
  LoopFamily family{std::string(uses_shared ? "shared" : "direct") + (joins_rows ? ", rows" : "")};
  std::vector<Scheduler> launches;
  bool has_shared = false;
  bool has_rows = false;
  for (size_t first = 0, end = 0; first < nests.size(); first = end) {
    end = joins_rows ? end_of_rows(fuser, first) : first + 1;
    if (end > first + 1) {
      has_rows = true;
      launches.push_back(rows_scheduler(fuser, first, end - 1, gpu, family.choices));
    } else if (uses_shared && is_matrix_product(nests[first])) {
      has_shared = true;
      launches.push_back(shared_scheduler(fuser, nests[first], gpu, family.choices));
    } else {
      launches.push_back(direct_scheduler(fuser, nests[first], gpu, family.choices));
    }
  }
  if (has_shared != uses_shared || has_rows != joins_rows) return std::nullopt;
  family.loops = [launches = std::move(launches)](const Selection& selection) {
    std::vector<StageSchedule> stages;
    for (const Scheduler& launch : launches)
      std::ranges::move(launch(selection), std::back_inserter(stages));
    return stages;
  };
  return family;
}

class GpuSubspace final : public Subspace {
 public:
  GpuSubspace(Structure structure, Target target, const SpaceOptions& options)
      : fuser_(std::move(structure), options.sizes),
        target_(std::move(target)),
        cold_constants_(options.cold_constants) {}

  /// Arithmetic is the limit only of products that pass through shared memory.
  std::vector<LoopFamily> families(bool only_compute_bound) override {
    std::vector<LoopFamily> found;
    for (const bool joins_rows : {false, true}) {
      for (const bool uses_shared : {false, true}) {
        if (only_compute_bound && (!uses_shared || joins_rows)) continue;
        if (auto family = family_of(fuser_, target_.gpu.value(), uses_shared, joins_rows))
          found.push_back(std::move(*family));
      }
    }
    return found;
  }

  Estimate estimate(const std::vector<StageSchedule>& stages) override {
    return estimate_grids(fuser_, plan_grids(fuser_, stages, target_.gpu.value()), target_,
                          cold_constants_);
  }

 private:
  Fuser fuser_;
  Target target_;
  bool cold_constants_;
};

}  // namespace

std::vector<std::vector<StageSchedule>> placements_of(const Kernel& kernel, const Bindings& sizes) {
  const std::set<std::string> constants = constants_of(kernel);
  std::vector<StageSchedule> pads;
  Kernel rest = kernel;
  for (const Stage& stage : kernel.stages) {
    if (constants.contains(stage.name) || !is_padding(kernel, stage)) continue;
    pads.push_back({stage.name, StageSchedule::Placement::inlined});
    rest = simplify(inline_stage(rest, stage.name));
  }
  std::vector<std::vector<StageSchedule>> options =
      placement_options(constants_of(rest) == constants ? rest : kernel, sizes);
  if (constants_of(rest) != constants) return options;
  for (std::vector<StageSchedule>& stages : options)
    stages.insert(stages.begin(), pads.begin(), pads.end());
  return options;
}

std::unique_ptr<Subspace> make_subspace(Structure structure, const Target& target,
                                        const SpaceOptions& options) {
  return std::make_unique<GpuSubspace>(std::move(structure), target, options);
}

}  // namespace hone::gpu
