#include "compiler/emit/llvm/contain_crash.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <llvm/Support/Signals.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>

// LLVM's own CrashRecoveryContext would not do. It misses fatal errors and stack overflows, and one
// signal on another thread, which is routine in a host with a garbage collector, turns it off.
namespace hone {
namespace {

constexpr std::array crash_signals{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

/// Where a thread resumes after a crash.
struct Landing {
  sigjmp_buf context{};
  int signal = 0;
  std::string fatal_error;
};

thread_local Landing* landing = nullptr;

/// The process's own handlers.
std::array<struct sigaction, NSIG> displaced;

void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& action = displaced[signal];
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    sigaction(signal, &action, nullptr);
    std::raise(signal);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

void on_signal(int signal, siginfo_t* info, void* context) {
  const bool is_from_outside = info->si_code == SI_USER && info->si_pid != getpid();
  if (landing == nullptr || is_from_outside) return pass_on(signal, info, context);
  landing->signal = signal;
  siglongjmp(landing->context, 1);
}

/// If this returns, LLVM ends the process.
void on_fatal_error(void* /*user_data*/, const char* reason, bool /*wants_diagnostics*/) {
  if (landing == nullptr) return fmt::print(stderr, "LLVM ERROR: {}\n", reason);
  landing->fatal_error = reason;
  siglongjmp(landing->context, 1);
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

/// Our handlers are in place while any of these exists.
class Handlers {
 public:
  Handlers() {
    const std::lock_guard lock(mutex_);
    if (count_++ > 0) return;
    static std::once_flag once;
    std::call_once(once, keep_signals_from_llvm);
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int signal : crash_signals) sigaction(signal, &action, &displaced[signal]);
    llvm::install_fatal_error_handler(on_fatal_error);
  }
  Handlers(const Handlers&) = delete;
  Handlers& operator=(const Handlers&) = delete;
  ~Handlers() {
    const std::lock_guard lock(mutex_);
    if (--count_ > 0) return;
    llvm::remove_fatal_error_handler();
    for (const int signal : crash_signals) sigaction(signal, &displaced[signal], nullptr);
  }

 private:
  static inline std::mutex mutex_;
  static inline int count_ = 0;
};

/// Sends this thread's crashes to `target`. The handler gets a stack of its own, since the thread's
/// may be the one that overflowed.
class ThreadGuard {
 public:
  explicit ThreadGuard(Landing& target) {
    const stack_t stack{.ss_sp = memory_.get(), .ss_size = sizeof(Stack)};
    sigaltstack(&stack, &own_stack_);
    landing = &target;
  }
  ThreadGuard(const ThreadGuard&) = delete;
  ThreadGuard& operator=(const ThreadGuard&) = delete;
  ~ThreadGuard() {
    landing = nullptr;
    sigaltstack(&own_stack_, nullptr);
    llvm::RestorePrettyStackState(trace_);
  }

 private:
  using Stack = std::array<std::byte, 64 << 10>;

  Handlers handlers_;
  std::unique_ptr<Stack> memory_ = std::make_unique_for_overwrite<Stack>();
  stack_t own_stack_{};
  const void* trace_ = llvm::SavePrettyStackState();  ///< It would point into abandoned frames.
};

bool completes(const std::function<void()>& work, Landing& target) {
  if (sigsetjmp(target.context, /*savemask=*/1) != 0) return false;
  work();
  return true;
}

}  // namespace

void contain_crash(const std::function<void()>& work) {
  HONE_CHECK(landing == nullptr);
  Landing target;
  if (const ThreadGuard guard(target); completes(work, target)) return;
  throw LlvmCrash("LLVM crashed ({})",
                  target.signal == 0 ? target.fatal_error : strsignal(target.signal));
}

}  // namespace hone
