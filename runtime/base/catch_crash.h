#pragma once

#include <functional>
#include <optional>
#include <string>

namespace hone {

/// Calls `work`, and returns the cause if that faults, overflows the stack or aborts. Its frames
/// are then abandoned without running their destructors, so `work` should own all that it changes,
/// and hold no lock.
///
/// May be called from several threads. It handles the signals of a crash only while some call is
/// under way, and passes those of other threads on to the process's own handlers.
std::optional<std::string> catch_crash(const std::function<void()>& work);

/// Ends this thread's `work` as a crash would. It returns if there is none.
void abandon_work(const char* cause);

}  // namespace hone
