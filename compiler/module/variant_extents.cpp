#include "compiler/module/variant_extents.h"

#include <algorithm>

#include "compiler/schedule/rewrites/merge_axes.h"

namespace hone {

Shape variant_extents(const Kernel& kernel) {
  Shape extents;
  if (sizes_of(kernel).empty()) return extents;
  for (const Stage& stage : merge_axes(kernel).value_or(kernel).stages) {
    for (const std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
      for (const auto& [name, extent] : *axes) {
        if (!extent.as_integer() && std::ranges::count(extents, extent) == 0)
          extents.push_back(extent);
      }
    }
  }
  return extents;
}

}  // namespace hone
