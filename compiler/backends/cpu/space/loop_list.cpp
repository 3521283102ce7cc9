#include "compiler/backends/cpu/space/loop_list.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

/// Less than this is done before another thread has started.
constexpr double worthwhile_points = 16384;

}  // namespace

LoopList::LoopList(const Profile& profile, const RegisterTile& tile)
    : profile_(profile), tile_(tile), left_(profile.extents) {
  for (size_t axis = 0; axis < left_.size(); ++axis) {
    if (has(profile.symbolic, axis)) left_[axis] = std::numeric_limits<int64_t>::max();
  }
}

void LoopList::add(size_t axis, int64_t step) {
  if (step >= left_[axis]) return;
  left_[axis] = step;
  axes_.push_back(axis);
  loops_.push_back({profile_.names[axis], step});
}

void LoopList::cut(size_t axis, int64_t size, int64_t multiple) {
  const int64_t unit = std::lcm(tile_.sizes[axis], multiple);
  if (profile_.scanned_axis != axis) add(axis, ceil_div(size, unit) * unit);
}

void LoopList::cut_for_threads(const std::vector<size_t>& order, int threads) {
  if (threads == 1 || (profile_.points() < worthwhile_points && profile_.symbolic == 0)) return;
  int64_t wanted = 8 * int64_t{threads};
  for (const size_t axis : order) {
    if (wanted <= 1 || profile_.scanned_axis == axis) continue;
    const int64_t extent = profile_.extents[axis];
    cut(axis, ceil_div(extent, wanted));
    wanted /= ceil_div(extent, std::min(left_[axis], extent));
  }
}

void LoopList::cut_for_growth(size_t axis, double points, int64_t multiple) {
  // Farther than a schedule serves before one for a larger size takes over.
  constexpr int64_t headroom = 4;
  if (left_[axis] != std::numeric_limits<int64_t>::max()) return;
  const int64_t extent = profile_.extents[axis];
  const bool shares_nothing = std::ranges::all_of(
      profile_.accesses, [&](const Access& access) { return has(access.axes, axis); });
  const auto worthwhile =
      static_cast<int64_t>(worthwhile_points * static_cast<double>(extent) / points);
  cut(axis, std::max(worthwhile, extent == 1 && shares_nothing ? 1 : headroom * extent), multiple);
}

void LoopList::finish(const std::vector<size_t>& order) {
  for (const size_t axis : order) add(axis, tile_.sizes[axis]);
}

StageSchedule LoopList::schedule(const std::string& stage, size_t parallel) const {
  StageSchedule result{.stage = stage, .loops = loops_};
  for (size_t i = 0; i < parallel; ++i) result.loops[i].role = Loop::Role::parallel;
  if (tile_.vector_axis) {
    result.vector_axis = profile_.names[*tile_.vector_axis];
    result.lanes = tile_.lanes;
  }
  return result;
}

std::vector<size_t> long_axes(const Profile& profile, size_t begin, size_t end) {
  std::vector<size_t> axes;
  for (size_t axis = begin; axis < end; ++axis) {
    if (!profile.is_unit(axis)) axes.push_back(axis);
  }
  return axes;
}

}  // namespace hone
