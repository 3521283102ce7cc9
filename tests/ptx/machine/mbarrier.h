#pragma once

#include <deque>
#include <optional>
#include <string>

#include "tests/ptx/machine/shared_memory.h"

namespace ptx {

/// A phase completes when its arrivals are in and its expected bytes have landed. A bulk load lands
/// only when a thread would otherwise wait for it.
class Mbarrier {
 public:
  Mbarrier(Agent agent, Moment made, int line, int64_t arrivals);

  /// Throws unless the observer follows the mbarrier.init.
  void check_made(const Observer& by) const;
  /// A fence.mbarrier_init by some thread.
  void fence(Moment moment);

  void expect(int64_t bytes);
  void arrive(WarpOrder& order, int lane, int64_t count);
  /// Returns the access by which the load writes.
  Access start_load(const Observer& by, SharedMemory& shared, int at_line, int64_t bytes);

  /// Whether the phase of that parity is complete. Before the first phase, parity 1 is.
  bool try_wait(SharedMemory& shared, uint64_t parity);
  /// After `try_wait` has succeeded.
  void acquire(WarpOrder& order, Mask lanes);

  std::string state() const;

 private:
  void complete_if_due();

  Agent agent_;
  Moment made_;
  std::optional<Moment> fenced_;
  int line_;
  int64_t arrivals_;
  int64_t pending_arrivals_;
  int64_t pending_bytes_ = 0;
  Time phase_ = 0;
  bool was_awaited_ = true;    ///< The previous phase.
  std::deque<int64_t> loads_;  ///< The bytes of each that is in flight.
  Clock arrived_;
  Clock completed_;
};

}  // namespace ptx
