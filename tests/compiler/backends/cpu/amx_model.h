#pragma once

#include <csignal>
#include <cstdint>

namespace hone {

/// While it lives, this thread can run AMX's instructions on an x86 that lacks them. Each one
/// traps, and is decoded and carried out as Intel's manual describes it. Where the hardware would
/// refuse an instruction, the process aborts with the reason.
class AmxModel {
 public:
  AmxModel();
  ~AmxModel();
  AmxModel(const AmxModel&) = delete;
  AmxModel& operator=(const AmxModel&) = delete;

  /// Whether no shape is loaded.
  static bool is_released();

 private:
  struct sigaction before_{};
};

}  // namespace hone
