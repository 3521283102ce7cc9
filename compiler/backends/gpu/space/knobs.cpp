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

Matrices matrices_of(const Nest& nest) {
  const std::set<std::string> in_first = variables_of(nest.stage.value[0]);
  const std::set<std::string> in_second = variables_of(nest.stage.value[1]);
  Matrices matrices;
  bool first_is_last = false;
  for (const Axis& axis : long_axes_of(nest).parallel) {
    if (in_first.contains(axis.name) && in_second.contains(axis.name)) {
      matrices.batch.push_back(axis);
      continue;
    }
    first_is_last = !in_second.contains(axis.name);
    matrices.sides[first_is_last ? 0 : 1].push_back(axis);
  }
  if (first_is_last) std::swap(matrices.sides[0], matrices.sides[1]);
  return matrices;
}

Knob<Pair> add_pairs(ChoiceList& list, const std::string& name, std::vector<Pair> wanted, Pair most,
                     const std::array<Pair, 2>& guesses) {
  const auto fitted = [&](Pair pair) {
    return Pair{std::min(pair[0], most[0]), std::min(pair[1], most[1])};
  };
  std::vector<Pair> pairs;
  for (Pair& pair : wanted) {
    pair = fitted(pair);
    if (std::ranges::count(pairs, pair) == 0) pairs.push_back(pair);
  }
  const auto number_of = [&](Pair guess) -> size_t {
    return std::ranges::find(pairs, fitted(guess)) - pairs.begin();
  };
  const auto describe = [](const Pair& pair) { return fmt::format("{}x{}", pair[0], pair[1]); };
  return list.add(name, pairs, describe, {number_of(guesses[0]), number_of(guesses[1])});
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
