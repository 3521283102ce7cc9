#include "compiler/backends/gpu/space/planner.h"

#include <algorithm>

#include "compiler/backends/gpu/space/estimate.h"
#include "compiler/backends/gpu/space/forms.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/schedule/placements.h"
#include "compiler/schedule/rewrites.h"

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
        (shared_row_axes(structure, first, end) == 0 && points > most_points_without_rows))
      break;
  }
  return std::max(end, first + 1);
}

/// Gives nothing if a shape that is asked for applies to no nest.
std::optional<FamilySketch> sketch_of(const Schedule& outline, const Fuser& fuser, const Gpu& gpu,
                                      bool shares, bool joins_rows) {
  const std::vector<Nest>& nests = fuser.structure().nests;
  Menu menu;
  std::vector<Form> forms;
  bool has_shared = false;
  bool has_rows = false;
  for (size_t first = 0, end = 0; first < nests.size(); first = end) {
    end = joins_rows ? end_of_rows(fuser, first) : first + 1;
    if (end > first + 1) {
      has_rows = true;
      forms.push_back(rows_form(fuser, first, end - 1, gpu, menu));
    } else if (shares && is_matrix_product(nests[first])) {
      has_shared = true;
      forms.push_back(shared_form(fuser, nests[first], gpu, menu));
    } else {
      forms.push_back(direct_form(fuser, nests[first], gpu, menu));
    }
  }
  if (has_shared != shares || has_rows != joins_rows) return std::nullopt;
  const std::string shape =
      std::string(shares ? "shared" : "direct") + (joins_rows ? ", rows" : "");
  const auto schedule = [outline, forms](const std::vector<size_t>& options) {
    Schedule result = outline;
    for (const Form& form : forms) {
      for (StageSchedule& stage : form(options))
        *std::ranges::find(result.stages, stage.stage, &StageSchedule::stage) = std::move(stage);
    }
    return result;
  };
  return FamilySketch{{family_name(shape, outline), menu.choices}, outline, menu.guesses, schedule};
}

}  // namespace

Planner::Planner(Kernel kernel, Target target, SpaceOptions options)
    : kernel_(std::move(kernel)), target_(std::move(target)), options_(std::move(options)) {}

Fuser& Planner::fuser_of(const Schedule& outline) {
  const std::string key = to_text(outline);
  if (const auto known = fusers_.find(key); known != fusers_.end()) return known->second;
  Structure structure = structure_of(apply_rewrites(kernel_, outline.rewrites), outline.stages);
  return fusers_.try_emplace(key, std::move(structure), options_.sizes).first->second;
}

Estimate Planner::estimate(Fuser& fuser, const Schedule& schedule) const {
  return estimate_grids(fuser, plan_grids(fuser, schedule.stages, *target_.gpu), target_,
                        options_.cold_constants);
}

Estimate Planner::estimate(const Schedule& schedule) {
  return estimate(fuser_of(outline_of(schedule)), schedule);
}

void Planner::add_families(std::vector<std::string> rewrites, std::vector<FamilySketch>& sketches) {
  const bool needs_shared = !rewrites.empty();  // Winograd's algorithm saves only arithmetic.
  const Kernel rewritten = apply_with_sure_rewrites(kernel_, rewrites);
  for (const std::vector<StageSchedule>& stages : placements_of(rewritten, options_.sizes)) {
    const Schedule outline{rewrites, stages};
    Fuser& fuser = fuser_of(outline);
    for (const auto& [shares, joins_rows] :
         {std::pair(false, false), {true, false}, {false, true}, {true, true}}) {
      if (needs_shared && (!shares || joins_rows)) continue;
      std::optional<FamilySketch> sketch =
          sketch_of(outline, fuser, *target_.gpu, shares, joins_rows);
      if (!sketch) continue;
      sketch->seconds = [this, &fuser](const Schedule& each) {
        return estimate(fuser, each).seconds;
      };
      sketches.push_back(std::move(*sketch));
    }
  }
}

std::vector<FamilySketch> Planner::sketches() {
  std::vector<FamilySketch> sketches;
  add_families({}, sketches);
  for (const int tile : {2, 4}) {
    if (options_.allow_winograd && apply_winograd(apply_rewrites(kernel_, {}), tile))
      add_families({fmt::format("winograd_{}", tile)}, sketches);
  }
  return sketches;
}

}  // namespace hone::gpu
