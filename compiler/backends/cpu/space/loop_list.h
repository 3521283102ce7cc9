#pragma once

#include <vector>

#include "compiler/backends/cpu/space/core_cost.h"
#include "compiler/schedule/schedule.h"

namespace hone {

/// Builds a nest's loops from the outside in, leaving out those that would run once.
class LoopList {
 public:
  LoopList(const Profile& profile, const RegisterTile& tile);

  /// Cuts `axis` into pieces of about `size`, in whole multiples of the register tile and
  /// `multiple`.
  void cut(size_t axis, int64_t size, int64_t multiple = 1);

  /// Cuts the axes in order until there are a few pieces for each thread, if the work is worth it.
  void cut_for_threads(const std::vector<size_t>& order, int threads);

  /// Cuts a symbolic axis that has no loop yet, so that a call far larger than the planned one, of
  /// `points`, still has pieces for every thread.
  void cut_for_growth(size_t axis, double points, int64_t multiple);

  /// Adds the last loop of each axis.
  void finish(const std::vector<size_t>& order);

  /// The axis of each loop so far.
  const std::vector<size_t>& axes() const { return axes_; }

  /// With the first `parallel` loops parallel.
  StageSchedule schedule(const std::string& stage, size_t parallel) const;

 private:
  void add(size_t axis, int64_t step);

  const Profile& profile_;
  RegisterTile tile_;
  std::vector<int64_t> left_;  ///< What the loops so far leave of each axis.
  std::vector<size_t> axes_;
  std::vector<Loop> loops_;
};

/// The axes from `begin` up to `end` that are longer than 1.
std::vector<size_t> long_axes(const Profile& profile, size_t begin, size_t end);

}  // namespace hone
