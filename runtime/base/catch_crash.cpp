#include "runtime/base/catch_crash.h"

#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <memory>
#include <mutex>

#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr std::array crash_signals{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};

/// Where a thread resumes after a crash.
struct Landing {
  sigjmp_buf context{};
  int signal = 0;
  std::string cause;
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

/// Our handlers are in place while any of these exists.
class Handlers {
 public:
  Handlers() {
    const std::lock_guard lock(mutex_);
    if (count_++ > 0) return;
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int signal : crash_signals) sigaction(signal, &action, &displaced[signal]);
  }
  Handlers(const Handlers&) = delete;
  Handlers& operator=(const Handlers&) = delete;
  ~Handlers() {
    const std::lock_guard lock(mutex_);
    if (--count_ > 0) return;
    for (const int signal : crash_signals) {
      struct sigaction last{};
      sigaction(signal, &displaced[signal], &last);
      if (last.sa_sigaction != on_signal) sigaction(signal, &last, nullptr);  // The work's own.
    }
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
  }

 private:
  using Stack = std::array<std::byte, 64 << 10>;

  Handlers handlers_;
  std::unique_ptr<Stack> memory_ = std::make_unique_for_overwrite<Stack>();
  stack_t own_stack_{};
};

bool completes(const std::function<void()>& work, Landing& target) {
  if (sigsetjmp(target.context, /*savemask=*/1) != 0) return false;
  work();
  return true;
}

}  // namespace

std::optional<std::string> catch_crash(const std::function<void()>& work) {
  HONE_CHECK(landing == nullptr);
  Landing target;
  if (const ThreadGuard guard(target); completes(work, target)) return std::nullopt;
  return target.signal == 0 ? target.cause : strsignal(target.signal);
}

void abandon_work(const char* cause) {
  if (landing == nullptr) return;
  landing->cause = cause;
  siglongjmp(landing->context, 1);
}

}  // namespace hone
