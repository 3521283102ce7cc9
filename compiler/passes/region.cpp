#include "compiler/passes/region.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"

namespace hone {

std::string region_name(const Kernel& kernel) {
  const auto rank = [](const Stage& stage) { return stage.axes.size() + stage.inner_axes.size(); };
  std::vector<std::string> extents;
  for (const Axis& axis : all_axes(*std::ranges::max_element(kernel.stages, {}, rank)))
    extents.push_back(to_text(axis.extent));
  return fmt::format("{} {}", kernel.name, fmt::join(extents, "x"));
}

}  // namespace hone
