#include "compiler/backends/gpu/space/families.h"

#include <algorithm>
#include <array>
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
size_t end_of_rows(const Fuser& fuser, size_t first, const Gpu& gpu) {
  // With no rows, one block does it all.
  constexpr int64_t most_points_without_rows = 1 << 16;
  // Each adds a barrier. PoCL takes minutes to compile a launch that has a dozen.
  constexpr int most_barriers = 8;
  // The inputs need a binding, and so may the flag for a bad index.
  const size_t most_nests =
      gpu.bindings > 0 ? std::clamp(gpu.bindings - 2, 1, most_barriers) : most_barriers;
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

/// What a family's matrix products run on. A product that cannot use that takes the next that it
/// can.
enum class Products : uint8_t { wgmma, mma, shared, direct };

/// For each nest, the attention that it ends, if that can be one launch.
using Attentions = std::vector<std::optional<Attention>>;

/// Gives nothing if the products or the rows that are asked for apply to no nest.
std::optional<LoopFamily> family_of(Fuser& fuser, const Gpu& gpu, ProductPrecision precision,
                                    Products products, bool joins_rows,
                                    const Attentions& attentions) {
  constexpr std::array names{"wgmma", "mma", "shared", "direct"};
  const std::vector<Nest>& nests = fuser.structure().nests;
  LoopFamily family{std::string(names.at(static_cast<size_t>(products))) +
                    (joins_rows ? ", rows" : "")};
  std::vector<Scheduler> launches;
  Products best = Products::direct;
  bool has_rows = false;
  const auto scheduler_for = [&](const Nest& nest, const std::optional<Attention>& attention) {
    for (const Products kind : {Products::wgmma, Products::mma}) {
      const bool is_wgmma = kind == Products::wgmma;
      const MatrixInstruction* row = attention ? instruction_for(*attention, gpu, is_wgmma)
                                               : instruction_for(nest, gpu, precision, is_wgmma);
      if (kind < products || row == nullptr) continue;
      best = std::min(best, kind);
      return attention ? attention_scheduler(fuser, nest, *attention, row, gpu, family.choices)
                       : matrix_scheduler(fuser, nest, *row, gpu, family.choices);
    }
    if (!attention && (products == Products::direct || !is_matrix_product(nest)))
      return direct_scheduler(fuser, nest, gpu, family.choices);
    best = std::min(best, Products::shared);
    return attention ? attention_scheduler(fuser, nest, *attention, nullptr, gpu, family.choices)
                     : shared_scheduler(fuser, nest, gpu, family.choices);
  };
  const auto is_scores = [&](const Nest& nest) {
    return std::ranges::any_of(attentions, [&](const std::optional<Attention>& attention) {
      return attention && attention->scores.tensor == nest.tensor;
    });
  };
  for (size_t first = 0, end = 0; first < nests.size(); first = end) {
    end = joins_rows ? end_of_rows(fuser, first, gpu) : first + 1;
    has_rows = has_rows || end > first + 1;
    if (is_scores(nests[first])) continue;
    launches.push_back(end > first + 1 ? rows_scheduler(fuser, first, end - 1, gpu, family.choices)
                                       : scheduler_for(nests[first], attentions[first]));
  }
  if (best != products || has_rows != joins_rows) return std::nullopt;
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
        cold_constants_(options.cold_constants),
        precision_(options.precision) {}

  /// Arithmetic is the limit only of products that pass through shared memory. A running softmax is
  /// among those if it is one launch with its scores.
  std::vector<LoopFamily> families(bool only_compute_bound) override {
    const Gpu& gpu = target_.gpu.value();
    Attentions attentions;
    for (const Nest& nest : fuser_.structure().nests) {
      std::optional<Attention>& attention = attentions.emplace_back();
      if (!only_compute_bound || !as_running_softmax(nest.stage)) continue;
      attention = attention_of(fuser_.structure(), nest);
      if (!attention || !can_tile(*attention, fuser_.sizes(), gpu)) return {};
    }
    std::vector<LoopFamily> found;
    for (const bool joins_rows : {false, true}) {
      for (const Products products :
           {Products::direct, Products::shared, Products::mma, Products::wgmma}) {
        if (only_compute_bound && (products == Products::direct || joins_rows)) continue;
        if (auto family = family_of(fuser_, gpu, precision_, products, joins_rows, attentions))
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
  ProductPrecision precision_;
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
