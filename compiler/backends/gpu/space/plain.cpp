#include "compiler/backends/gpu/space/plain.h"

#include <algorithm>
#include <bit>

#include "compiler/backends/gpu/space/fused_nest.h"

namespace hone::gpu {

LongAxes long_axes_of(const Nest& nest) {
  LongAxes found;
  const std::vector<Axis> axes = nest.axes();
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].extent == 1) continue;
    (nest.is_scanned(i) || nest.is_reduced(i) ? found.combined : found.parallel).push_back(axes[i]);
  }
  return found;
}

int64_t planned_count(const std::vector<Axis>& axes, const Bindings& sizes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= planned_extent(axis.extent, sizes);
  return count;
}

StageSchedule simple_loops(const Nest& nest, const Gpu& gpu) {
  using enum Loop::Role;
  const auto [results, values] = long_axes_of(nest);
  const int64_t result_count = planned_count(results);
  const int64_t value_count = planned_count(values);
  const bool shares_results = nest.stage.kind == Stage::Kind::reduce && value_count >= 32 &&
                              result_count <= 16 * value_count && result_count < 8192;
  const auto threads_for = [&](int64_t count) {
    const auto most = static_cast<uint64_t>(std::min<int64_t>(128, gpu.block_threads));
    return static_cast<int64_t>(
        std::min(std::bit_floor(most), std::bit_ceil(static_cast<uint64_t>(count))));
  };
  StageSchedule schedule{nest.stage.name};
  const auto add = [&](const std::vector<Axis>& axes, Loop::Role role, int64_t threads) {
    if (axes.empty()) return;
    schedule.loops.push_back({joined(axes), threads, role});
    if (threads > 1) schedule.loops.push_back({joined(axes), 1, thread});
  };
  add(results, block, shares_results ? 1 : threads_for(result_count));
  add(values, serial, shares_results ? threads_for(value_count) : 1);
  return schedule;
}

}  // namespace hone::gpu
