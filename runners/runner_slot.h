#pragma once

#include <cstdint>
#include <string>

#include "rpc/messages.h"
#include "runtime/base/file.h"

namespace hone {

/// A runner's place among those of its machine that have the same flags. It takes the first free
/// one, so a runner that restarts gets its own back, and with it its state at the tracker.
class RunnerSlot {
 public:
  /// `processor` is "cpu" or a GPU's name. Forked children would hold the slot too, so fork first.
  RunnerSlot(const std::string& tracker, const rpc::Device& device, const std::string& processor);

  /// For `Device::instance`.
  uint64_t instance() const { return instance_; }

 private:
  Descriptor socket_;
  uint64_t instance_ = 0;
};

}  // namespace hone
