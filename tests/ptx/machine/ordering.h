#pragma once

#include <vector>

#include "tests/ptx/machine/lanes.h"

/// Happens-before within a block, by vector clocks.
namespace ptx {

/// Something that acts: a thread, a warp as a whole (as in ldmatrix), or an mbarrier. Each warp has
/// a number for each lane and then its own. The mbarriers come after the last warp.
using Agent = int;
inline constexpr int agents_per_warp = warp_size + 1;

/// Starts at 1. A warp's rises whenever it releases or fences. An mbarrier's counts its phases.
using Time = uint32_t;

struct Moment {
  Agent agent;
  Time time;
};

/// For each agent, the latest of its times that lies in the past.
struct Clock {
  std::vector<Time> ordered;
  std::vector<Time> fenced;  ///< The latest that a fence.proxy.async in the past had in its past.

  void join(const Clock& other);
  void include(Moment moment);
};

/// A thread or a warp, at the instruction that it is running.
struct Observer {
  const Clock& clock;
  Agent self;
  Agent warp;

  bool follows(Moment moment) const {
    return moment.agent == self || moment.agent == warp || has(clock.ordered, moment);
  }
  bool follows_fence_after(Moment moment) const { return has(clock.fenced, moment); }

 private:
  static bool has(const std::vector<Time>& times, Moment moment) {
    return moment.agent < std::ssize(times) && times[moment.agent] >= moment.time;
  }
};

/// The clocks of a warp's lanes. Lanes share one until they synchronise apart.
class WarpOrder {
 public:
  explicit WarpOrder(int warp) : first_(warp * agents_per_warp) {}

  Time now() const { return now_; }
  Agent thread(int lane) const { return first_ + lane; }
  Agent warp() const { return first_ + warp_size; }

  /// Adds the past of these lanes to `clock`.
  void release(Mask lanes, Clock& clock);
  void acquire(Mask lanes, const Clock& clock);
  /// As `acquire` for the whole warp, when `clock` has the past of every lane already.
  void adopt(const Clock& clock);
  void fence_proxy(Mask lanes);

  /// These last until the next call that is not const.
  Observer observer(int lane) const;
  /// Follows only what every one of `lanes` does.
  Observer joint_observer(Mask lanes);

 private:
  struct View {
    Mask lanes;
    Clock clock;
  };

  /// Afterwards each view lies wholly inside `lanes`, or wholly outside.
  void split(Mask lanes);
  void include_own(Mask lanes, std::vector<Time>& times) const;

  Agent first_;
  Time now_ = 1;
  std::vector<View> views_{{all_lanes, {}}};
  Clock joint_;
};

}  // namespace ptx
