#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "database/database.h"
#include "rpc/jobs.h"
#include "runners/trial/trial_runner.h"
#include "session/remote/fleet_request.h"

namespace hone {

struct FinishedOrder {
  uint64_t number = 0;  ///< As `submit` returned it.
  BatchResult result;
  /// For `Database::add`. Interrupted trials are left out.
  StoredTask task;
  std::vector<StoredTrial> trials;
};

/// The devices that a tuner measures on: a tracker's pool or, without a key, a tracker and a runner
/// embedded in this process. Every order finishes exactly once, whichever runners die and even if
/// the tracker restarts. Use it from one thread, which an embedded one keeps on the fastest cores.
class Fleet {
 public:
  /// The least time that it waits for a pool that has lost all its devices.
  static constexpr std::chrono::minutes usual_patience{10};

  /// Call it before starting any thread, since it may fork. Throws `Error` if the tracker cannot be
  /// reached, and `InputError` for a wrong token or an unknown key. Throws `Interrupted` if `stop`
  /// comes first; later, it ends builds. With `patience`, it waits that long for the pool's first
  /// runner.
  Fleet(const FleetRequest& request, const TrialBuilder& builder, const std::stop_token& stop = {},
        std::optional<std::chrono::milliseconds> patience = {});
  /// Abandons unfinished orders, within a moment.
  ~Fleet();

  /// Of the devices.
  const Target& target() const;
  /// What the request asks for, with its threads. Throws `InputError` if timings on these devices
  /// would not hold for it.
  Target target_to_time() const;
  /// How many serve now; at least 1. Keep more orders out than this, so that none waits.
  int devices() const;

  /// Does not wait for a runner.
  /// The batch has no modules; they are built if a runner needs them. It sets the labels'
  /// generator.
  uint64_t submit(rpc::TrialJob order);

  /// The next order to finish, or nothing after `timeout`. Throws `Error` once the tracker has been
  /// lost for minutes.
  std::optional<FinishedOrder> wait(std::chrono::milliseconds timeout);

  /// Makes all orders that are out finish within a moment, with the trials done so far and the rest
  /// interrupted. Go on calling `wait` for them, with a deadline.
  void stop_orders();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
