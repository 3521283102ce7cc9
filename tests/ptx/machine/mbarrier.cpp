#include "tests/ptx/machine/mbarrier.h"

#include "tests/ptx/machine/fault.h"

namespace ptx {
namespace {

constexpr int64_t largest_count = (1 << 20) - 1;

}  // namespace

Mbarrier::Mbarrier(Agent agent, Moment made, int line, int64_t arrivals)
    : agent_(agent), made_(made), line_(line), arrivals_(arrivals), pending_arrivals_(arrivals) {
  if (arrivals < 1 || arrivals > largest_count)
    throw Fault("an mbarrier cannot count {} arrivals", arrivals);
}

void Mbarrier::check_made(const Observer& by) const {
  if (!by.follows(made_))
    throw Fault("no bar.sync lies between this and the mbarrier.init on line {}", line_);
}

void Mbarrier::fence(Moment moment) {
  if (moment.agent == made_.agent && !fenced_) fenced_ = moment;
}

void Mbarrier::expect(int64_t bytes) {
  pending_bytes_ += bytes;
  if (pending_bytes_ > largest_count)
    throw Fault("an mbarrier cannot expect {} bytes", pending_bytes_);
}

void Mbarrier::arrive(WarpOrder& order, int lane, int64_t count) {
  if (!was_awaited_ || count > pending_arrivals_) {
    throw Fault("arrives a phase early, so an mbarrier wait is missing or a count is wrong: {}",
                state());
  }
  order.release(only(lane), arrived_);
  pending_arrivals_ -= count;
  complete_if_due();
}

Access Mbarrier::start_load(const Observer& by, SharedMemory& shared, int at_line, int64_t bytes) {
  if (!by.follows_fence_after(made_) && !(fenced_ && by.follows(*fenced_))) {
    throw Fault("no fence.mbarrier_init or fence.proxy.async follows the mbarrier.init on line {}",
                line_);
  }
  loads_.push_back(bytes);
  Groups& groups = shared.groups(Engine::bulk_load, agent_);
  const uint32_t group = groups.issue(at_line);
  ++groups.committed;
  return {Engine::bulk_load, agent_, 1, group, at_line};
}

bool Mbarrier::try_wait(SharedMemory& shared, uint64_t parity) {
  while (phase_ % 2 == parity && !loads_.empty()) {
    pending_bytes_ -= loads_.front();
    loads_.pop_front();
    shared.groups(Engine::bulk_load, agent_).wait(loads_.size(), phase_ + 1);
    complete_if_due();
  }
  return phase_ % 2 != parity;
}

void Mbarrier::acquire(WarpOrder& order, Mask lanes) {
  for (const int lane : LanesOf{lanes}) {
    if (phase_ < 2 || order.observer(lane).follows({agent_, phase_ - 1})) continue;
    throw Fault("could pass two phases early, as no mbarrier wait for phase {} precedes it: {}",
                phase_ - 2, state());
  }
  was_awaited_ = true;
  order.acquire(lanes, completed_);
}

std::string Mbarrier::state() const {
  return fmt::format("phase {} of the mbarrier from line {} lacks {} of {} arrivals, and {} bytes",
                     phase_, line_, pending_arrivals_, arrivals_, pending_bytes_);
}

void Mbarrier::complete_if_due() {
  if (pending_arrivals_ != 0 || pending_bytes_ != 0) return;
  arrived_.include({agent_, ++phase_});
  completed_ = arrived_;
  pending_arrivals_ = arrivals_;
  was_awaited_ = false;
}

}  // namespace ptx
