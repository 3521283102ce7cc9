#include "compiler/schedule/distance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace hone {
namespace {

double differs(const auto& a, const auto& b) { return a == b ? 0 : 1; }

/// How far the loops and packs of `a` are from having a match in `b`.
double unmatched(const StageSchedule& a, const StageSchedule& b) {
  double total = 0;
  for (const Pack& pack : a.packs) {
    total += 0.3 * differs(std::ranges::count(b.packs, pack), 1) +
             0.5 * differs(std::ranges::count(b.packs, pack.tensor, &Pack::tensor), 1);
  }
  // Loops on an axis are paired from the inside out, since the register tile matters most.
  std::map<std::string, std::vector<size_t>> partners;
  for (size_t i = 0; i < b.loops.size(); ++i) partners[b.loops[i].axis].push_back(i);
  std::set<std::string> seen;
  for (size_t i = a.loops.size(); i-- > 0;) {
    const Loop& loop = a.loops[i];
    const double weight = seen.insert(loop.axis).second ? 2 : 0.25;
    std::vector<size_t>& left = partners[loop.axis];
    if (left.empty()) {
      total += 1.5;
      continue;
    }
    const Loop& partner = b.loops[left.back()];
    total += weight * std::fabs(std::log2(static_cast<double>(loop.step) /
                                          static_cast<double>(partner.step))) +
             0.5 * differs(loop.role, partner.role) +
             0.1 * differs(a.loops.size() - i, b.loops.size() - left.back());
    left.pop_back();
  }
  return total;
}

double stage_distance(const StageSchedule& a, const StageSchedule& b) {
  return 4 * differs(a.vector_axis, b.vector_axis) + differs(a.location, b.location) +
         differs(a.location.host, b.location.host) + differs(a.shared_buffers, b.shared_buffers) +
         differs(a.copies_in_bulk, b.copies_in_bulk) + differs(a.is_persistent, b.is_persistent) +
         0.2 * differs(a.band, b.band) +
         (a.shared_buffers > 0 ? 8 : 0) * differs(a.instruction, b.instruction) +
         0.1 * differs(a.fetches, b.fetches) + unmatched(a, b) + unmatched(b, a);
}

}  // namespace

double distance(const Schedule& a, const Schedule& b) {
  constexpr double unrelated = 100;
  double total = a.rewrites == b.rewrites ? 0 : unrelated;
  for (const StageSchedule& stage : a.stages) {
    const auto other = std::ranges::find(b.stages, stage.stage, &StageSchedule::stage);
    total += other == b.stages.end() || other->placement != stage.placement
                 ? unrelated
                 : stage_distance(stage, *other);
  }
  return total;
}

}  // namespace hone
