// Hides AVX-512, VNNI and AMX from a process and its children, since ONNX Runtime has no setting
// for that. Linux makes CPUID fault, and the handler answers in its place.
//
//     cc -shared -fPIC -o only_avx2.so bench/peers/only_avx2.c
//     LD_PRELOAD=$PWD/only_avx2.so scripts/benchmark ...

#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char cpuid_instruction[] = {0x0f, 0xa2};
static const unsigned extended_features_leaf = 7;

static long allow_cpuid(int is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

static void answer(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (info->si_code != SI_KERNEL ||
      memcmp((const void*)registers[REG_RIP], cpuid_instruction, sizeof cpuid_instruction) != 0) {
    signal(number, SIG_DFL);  // A real fault, which now happens again.
    return;
  }
  const unsigned leaf = (unsigned)registers[REG_RAX];
  const unsigned subleaf = (unsigned)registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == extended_features_leaf) {
    b &= subleaf == 0 ? bit_BMI | bit_AVX2 | bit_BMI2 | bit_FSGSBASE : 0;
    a = c = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof cpuid_instruction;
}

__attribute__((constructor)) static void hide_features(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  if (allow_cpuid(0) != 0) err(1, "this machine cannot make CPUID fault");
}
