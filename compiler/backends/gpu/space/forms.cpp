#include "compiler/backends/gpu/space/forms.h"

#include "compiler/backends/gpu/space/plain.h"

namespace hone::gpu {

Knob<int64_t> Menu::numbers(const std::string& name, std::vector<int64_t> values, int64_t most,
                            int64_t large, int64_t small) {
  values.erase(
      std::remove_if(values.begin() + 1, values.end(), [&](int64_t v) { return v > most; }),
      values.end());
  std::vector<std::string> texts;
  for (const int64_t value : values) texts.push_back(value == 0 ? "all" : std::to_string(value));
  const auto nearest = [&](int64_t wanted) -> size_t {
    return std::ranges::min_element(values, {}, [&](int64_t v) { return std::abs(v - wanted); }) -
           values.begin();
  };
  return add(name, values, std::move(texts), nearest(large), nearest(small));
}

Knob<int64_t> Menu::flag(const std::string& name, bool is_open, const char* no, const char* yes,
                         bool guess) {
  return is_open ? add<int64_t>(name, {0, 1}, {no, yes}, guess, guess) : Knob<int64_t>{0, {0}};
}

Knob<std::string> Menu::orders(const Nest& nest, const Bindings& sizes) {
  std::vector<Axis> axes = long_axes_of(nest).combined;
  std::vector<std::string> orders{joined(axes)};
  // With the channels last, a step stays at one place in a convolution's window.
  std::ranges::stable_sort(axes, {},
                           [&](const Axis& axis) { return planned_extent(axis.extent, sizes); });
  if (joined(axes) != orders[0]) orders.push_back(joined(axes));
  return add(nest.stage.name + " reduction order", orders, orders, orders.size() - 1,
             orders.size() - 1);
}

Knob<std::vector<Pack>> Menu::packs(const Structure& structure, const Nest& nest) {
  std::vector<std::vector<Pack>> options(1);
  std::vector<Pack> all;
  for (const std::string& tensor : packable_tensors(structure, nest)) all.push_back({tensor});
  if (!all.empty()) options.push_back(all);
  return add(nest.stage.name + " constants", options, {"as they are", "packed"}, 1, 1);
}

int64_t most_parts(const Nest& nest, const Bindings& sizes) {
  return (int64_t{1} << 25) / covering(planned_count(long_axes_of(nest).parallel, sizes));
}

}  // namespace hone::gpu
