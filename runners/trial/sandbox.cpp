#include "runners/trial/sandbox.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <initializer_list>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/devices/traits.h"
#include "runtime/target/cpu.h"
#include "runtime/target/topology.h"

namespace hone {
namespace {

/// What computing, threads, the dynamic loader and talking to the parent take. A name that an
/// architecture lacks is skipped.
constexpr const char* allowed_calls[] = {
    // Memory.
    "brk", "mmap", "mremap", "munmap", "mprotect", "madvise", "memfd_create",
    // Descriptors that are already open.
    "read", "pread64", "write", "writev", "lseek", "ftruncate", "close", "sendto", "recvfrom",
    "fstat", "newfstatat", "statx", "getdents64", "getcwd", "readlink", "readlinkat",
    // UBSan tests whether memory can be read by writing it into a pipe.
    "pipe2",
    // Threads.
    "futex", "sched_yield", "sched_getaffinity", "getcpu", "rseq", "set_robust_list", "gettid",
    "getpid", "getrandom", "exit", "exit_group",
    // Time and signals.
    "clock_gettime", "clock_nanosleep", "nanosleep", "setitimer", "restart_syscall", "rt_sigaction",
    "rt_sigprocmask", "rt_sigreturn", "sigaltstack"};

template <typename Resource>
void lower_limit(Resource resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, value);
  setrlimit(resource, &limit);
}

/// What `RLIMIT_DATA` counts before any tensor exists: this process's data and its threads' stacks.
rlim_t overhead_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmData:";) {
  }
  rlim_t data_kib = 0;
  status >> data_kib;
  pthread_attr_t defaults;
  size_t stack_bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack_bytes);
  pthread_attr_destroy(&defaults);
  return (data_kib << 10) + usable_cpus().size() * stack_bytes;
}

void filter_system_calls() {
  host_features();  // The first call asks Linux for AMX.
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(EPERM)), &seccomp_release);
  const auto rule = [&](uint32_t action, const char* name,
                        std::initializer_list<scmp_arg_cmp> conditions = {}) {
    seccomp_rule_add_array(filter.get(), action, seccomp_syscall_resolve_name(name),
                           static_cast<unsigned>(conditions.size()), conditions.begin());
  };
  for (const char* name : allowed_calls) rule(SCMP_ACT_ALLOW, name);
  rule(SCMP_ACT_ALLOW, "openat",
       {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}});
  rule(SCMP_ACT_ALLOW, "tgkill", {{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid())}});
  rule(SCMP_ACT_ALLOW, "clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  // A filter cannot see clone3's flags. This answer makes the C library use clone.
  rule(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  // Before Linux 5.16, a filter turns on mitigations of speculation unless it asks not to. They
  // slow stores in a way that the deployed module would not see.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  seccomp_load(filter.get());  // Fails only where there is no seccomp, as under qemu-user.
}

}  // namespace

Sandbox sandbox_for(const Target& device) {
  return traits_of(device).has_driver ? Sandbox::for_driver : Sandbox::strict;
}

void enter_sandbox(int64_t memory_bytes, Sandbox sandbox) {
  lower_limit(RLIMIT_CORE, 0);
  Descriptor(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).write_all("1000");
  if (sandbox == Sandbox::for_driver) return;
  lower_limit(RLIMIT_DATA, overhead_bytes() + static_cast<rlim_t>(memory_bytes));
  lower_limit(RLIMIT_NOFILE, 1024);
  filter_system_calls();
}

}  // namespace hone
