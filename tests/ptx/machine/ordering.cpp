#include "tests/ptx/machine/ordering.h"

#include <algorithm>

namespace ptx {
namespace {

void extend(std::vector<Time>& times, size_t size) {
  if (times.size() < size) times.resize(size);
}

void keep_later(std::vector<Time>& times, const std::vector<Time>& others) {
  extend(times, others.size());
  for (size_t i = 0; i < others.size(); ++i) times[i] = std::max(times[i], others[i]);
}

void keep_earlier(std::vector<Time>& times, const std::vector<Time>& others) {
  times.resize(std::min(times.size(), others.size()));
  for (size_t i = 0; i < times.size(); ++i) times[i] = std::min(times[i], others[i]);
}

}  // namespace

void Clock::join(const Clock& other) {
  keep_later(ordered, other.ordered);
  keep_later(fenced, other.fenced);
}

void Clock::include(Moment moment) {
  extend(ordered, moment.agent + 1);
  ordered[moment.agent] = moment.time;
}

void WarpOrder::release(Mask lanes, Clock& clock) {
  for (const View& view : views_)
    if ((view.lanes & lanes) != 0) clock.join(view.clock);
  include_own(lanes, clock.ordered);
  ++now_;
}

void WarpOrder::acquire(Mask lanes, const Clock& clock) {
  split(lanes);
  for (View& view : views_)
    if ((view.lanes & lanes) != 0) view.clock.join(clock);
}

void WarpOrder::adopt(const Clock& clock) {
  views_.resize(1);
  views_[0].lanes = all_lanes;
  views_[0].clock = clock;
}

void WarpOrder::fence_proxy(Mask lanes) {
  split(lanes);
  for (View& view : views_) {
    if ((view.lanes & lanes) == 0) continue;
    keep_later(view.clock.fenced, view.clock.ordered);
    include_own(view.lanes, view.clock.fenced);
  }
  ++now_;
}

Observer WarpOrder::observer(int lane) const {
  const View* view = views_.data();
  while ((view->lanes & only(lane)) == 0) ++view;
  return {view->clock, thread(lane), warp()};
}

Observer WarpOrder::joint_observer(Mask lanes) {
  if (views_.size() == 1) return {views_[0].clock, warp(), warp()};
  joint_ = observer(std::countr_zero(lanes)).clock;
  for (const View& view : views_) {
    if ((view.lanes & lanes) == 0) continue;
    keep_earlier(joint_.ordered, view.clock.ordered);
    keep_earlier(joint_.fenced, view.clock.fenced);
  }
  return {joint_, warp(), warp()};
}

void WarpOrder::split(Mask lanes) {
  for (size_t i = views_.size(); i-- > 0;) {
    const Mask inside = views_[i].lanes & lanes;
    if (inside == 0 || inside == views_[i].lanes) continue;
    views_[i].lanes &= ~lanes;
    views_.push_back({inside, views_[i].clock});
  }
}

void WarpOrder::include_own(Mask lanes, std::vector<Time>& times) const {
  extend(times, warp() + 1);
  for (const int lane : LanesOf{lanes}) times[thread(lane)] = now_;
  times[warp()] = now_;
}

}  // namespace ptx
