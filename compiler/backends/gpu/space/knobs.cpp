#include "compiler/backends/gpu/space/knobs.h"

#include "compiler/backends/gpu/space/fused_nest.h"
#include "compiler/backends/gpu/space/plain.h"

namespace hone::gpu {

int64_t most_parts(const Nest& nest, const Bindings& sizes) {
  return (int64_t{1} << 25) / covering(planned_count(long_axes_of(nest).parallel, sizes));
}

Knob<int64_t> add_counts(ChoiceList& list, const std::string& name, std::vector<int64_t> counts,
                         int64_t most, int64_t large, int64_t small) {
  const auto is_too_many = [&](int64_t count) { return count > most; };
  counts.erase(std::remove_if(counts.begin() + 1, counts.end(), is_too_many), counts.end());
  const auto nearest = [&](int64_t wanted) -> size_t {
    const auto gap = [&](int64_t count) { return std::abs(count - wanted); };
    return std::ranges::min_element(counts, {}, gap) - counts.begin();
  };
  const auto describe = [](int64_t count) { return count == 0 ? "all" : std::to_string(count); };
  return list.add(name, counts, describe, {nearest(large), nearest(small)});
}

Knob<std::string> add_reduction_order(ChoiceList& list, const Nest& nest, const Bindings& sizes) {
  std::vector<Axis> axes = long_axes_of(nest).combined;
  std::vector<std::string> orders{joined(axes)};
  // With the channels last, a step stays at one place in a convolution's window.
  std::ranges::stable_sort(axes, {},
                           [&](const Axis& axis) { return planned_extent(axis.extent, sizes); });
  if (joined(axes) != orders[0]) orders.push_back(joined(axes));
  const size_t last = orders.size() - 1;
  return list.add(nest.stage.name + " reduction order", orders, std::identity(), {last, last});
}

Knob<std::vector<Pack>> add_packs(ChoiceList& list, const Structure& structure, const Nest& nest) {
  using Packs = std::vector<Pack>;
  Packs all;
  for (const std::string& tensor : packable_tensors(structure, nest)) all.push_back({tensor});
  if (all.empty()) return Knob<Packs>();
  return list.add_named<Packs>(nest.stage.name + " constants",
                               {{"as they are", {}}, {"packed", all}}, {1, 1});
}

}  // namespace hone::gpu
