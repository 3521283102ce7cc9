#include "compiler/schedule/placements.h"

#include <algorithm>
#include <map>

#include "compiler/schedule/profile.h"

namespace hone {
namespace {

using Placement = StageSchedule::Placement;

enum class Inlining : uint8_t { never, optional, always };

struct Readers {
  double reads_per_element = 0;
  bool all_are_maps = true;
  bool any_has_cases = false;
  bool any_jumps = false;  ///< To places that data decides.
};

bool has_cases(const Profile& profile) {
  return std::ranges::any_of(profile.case_counts, [](int64_t cases) { return cases > 1; });
}

Readers readers_of(const Structure& structure, const Stage& stage, double elements,
                   const Bindings& sizes) {
  Readers readers;
  for (const Stage& other : structure.kernel.stages) {
    const Nest nest{other, other.name};
    const auto loads = std::ranges::count(nest.loads(), stage.name,
                                          [](const Expr& access) { return access->name; });
    if (loads == 0) continue;
    const Profile profile = profile_of(structure, nest, sizes);
    readers.reads_per_element += static_cast<double>(loads) * profile.points() / elements;
    readers.all_are_maps = readers.all_are_maps && other.kind == Stage::Kind::map;
    readers.any_has_cases = readers.any_has_cases || has_cases(profile);
    for (const Access& access : profile.accesses) {
      readers.any_jumps = readers.any_jumps ||
                          (access.tensor == stage.name &&
                           !std::ranges::all_of(access.dimensions, &Access::Dimension::is_regular));
    }
  }
  return readers;
}

Inlining judge(const Kernel& kernel, const Stage& stage, const Bindings& sizes) {
  // A pool or a depthwise convolution may test its borders at each read. A contraction may not.
  constexpr double window_reads = 50;
  constexpr double few_reads = 4;
  if (stage.kind != Stage::Kind::map || kernel.is_output(stage.name)) return Inlining::never;
  const Structure structure{kernel};
  const Profile profile = profile_of(structure, {stage, stage.name}, sizes);
  const Readers readers = readers_of(structure, stage, profile.points(), sizes);
  const double reads = readers.reads_per_element;
  double instructions = 0;
  for (const Work& work : profile.body) instructions += work.instructions;

  if (reduction_before(kernel, stage) != nullptr)
    return reads <= 1 && readers.all_are_maps ? Inlining::always : Inlining::never;
  if (reads <= 1) return has_cases(profile) ? Inlining::optional : Inlining::always;
  // A copy in another order may pay where the reader cannot pack it.
  if (instructions == 0 && stage.value->op != Op::select)
    return readers.any_has_cases || readers.any_jumps ? Inlining::optional : Inlining::always;
  if (instructions == 0) return reads <= window_reads ? Inlining::optional : Inlining::never;
  return instructions <= 2 && reads <= few_reads ? Inlining::optional : Inlining::never;
}

/// The nth optional stage is inlined if bit n of `choices` is set; later ones follow the last bit.
std::vector<StageSchedule> place_stages(Kernel kernel, const Bindings& sizes, unsigned choices,
                                        unsigned bits) {
  const std::set<std::string> constants = constants_of(kernel);
  std::vector<StageSchedule> stages;
  for (const Stage& stage : kernel.stages) {
    if (!constants.contains(stage.name)) stages.push_back({stage.name});
  }
  unsigned optional = 0;
  for (StageSchedule& entry : stages) {
    const Inlining inlining = judge(kernel, *kernel.find_stage(entry.stage), sizes);
    if (inlining == Inlining::never ||
        (inlining == Inlining::optional && (choices >> std::min(optional++, bits - 1) & 1) == 0))
      continue;
    entry.placement = Placement::inlined;
    kernel = simplify(inline_stage(kernel, entry.stage));
  }
  for (StageSchedule& entry : stages) {
    if (entry.placement == Placement::stored &&
        reduction_before(kernel, *kernel.find_stage(entry.stage)) != nullptr) {
      entry.placement = Placement::epilogue;
    }
  }
  return stages;
}

}  // namespace

std::vector<std::vector<StageSchedule>> placement_options(const Kernel& kernel,
                                                          const Bindings& sizes) {
  constexpr unsigned bits = 2;
  std::vector<std::vector<StageSchedule>> options;
  for (unsigned choices = 0; choices < 1U << bits; ++choices) {
    std::vector<StageSchedule> stages = place_stages(kernel, sizes, choices, bits);
    if (std::ranges::find(options, stages) != options.end()) break;
    options.push_back(std::move(stages));
  }
  return options;
}

}  // namespace hone
