#pragma once

#include <functional>

#include "runtime/base/error.h"

namespace hone {

/// LLVM failed on valid code. Another schedule gives other code, which it may well compile.
class LlvmCrash : public Error {
 public:
  using Error::Error;
};

/// Calls `work`, and throws `LlvmCrash` if that faults, overflows the stack, aborts or reports a
/// fatal error to LLVM. Its frames are then abandoned without running their destructors, so `work`
/// should own all that it changes, and hold no lock.
///
/// May be called from several threads. It handles the signals of a crash only while some call is
/// under way, and passes those of other threads on to the process's own handlers.
void contain_crash(const std::function<void()>& work);

}  // namespace hone
