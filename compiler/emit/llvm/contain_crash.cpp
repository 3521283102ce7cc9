#include "compiler/emit/llvm/contain_crash.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <llvm/Support/Signals.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <mutex>

#include "runtime/base/catch_crash.h"

// LLVM's own CrashRecoveryContext would not do. It misses fatal errors and stack overflows, and one
// signal on another thread, which is routine in a host with a garbage collector, turns it off.
namespace hone {
namespace {

/// If this returns, LLVM ends the process.
void on_fatal_error(void* /*user_data*/, const char* reason, bool /*wants_diagnostics*/) {
  abandon_work(reason);
  fmt::print(stderr, "LLVM ERROR: {}\n", reason);
}

/// To clean up its output, lld has LLVM take over the process's signals, which would hide a crash
/// on another thread from ours. LLVM does that only once, so this lets it and undoes it.
void keep_signals_from_llvm() {
  std::array<struct sigaction, NSIG> actions{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &actions[signal]);
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  llvm::sys::SetInterruptFunction(nullptr);
  sigaltstack(&stack, nullptr);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction now{};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler != actions[signal].sa_handler) sigaction(signal, &actions[signal], nullptr);
  }
}

/// LLVM's fatal errors come to us while any of these exists.
class FatalErrors {
 public:
  FatalErrors() {
    const std::lock_guard lock(mutex_);
    if (count_++ > 0) return;
    static std::once_flag once;
    std::call_once(once, keep_signals_from_llvm);
    llvm::install_fatal_error_handler(on_fatal_error);
  }
  FatalErrors(const FatalErrors&) = delete;
  FatalErrors& operator=(const FatalErrors&) = delete;
  ~FatalErrors() {
    llvm::RestorePrettyStackState(trace_);
    const std::lock_guard lock(mutex_);
    if (--count_ == 0) llvm::remove_fatal_error_handler();
  }

 private:
  static inline std::mutex mutex_;
  static inline int count_ = 0;
  const void* trace_ = llvm::SavePrettyStackState();  ///< It would point into abandoned frames.
};

}  // namespace

void contain_crash(const std::function<void()>& work) {
  const FatalErrors fatal_errors;
  if (const std::optional<std::string> cause = catch_crash(work))
    throw LlvmCrash("LLVM crashed ({})", *cause);
}

}  // namespace hone
