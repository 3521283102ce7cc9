#include "runtime/target/cpu.h"

#include <algorithm>
#include <array>
#include <cstdint>

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>

#include <fstream>

#include "runtime/target/topology.h"
#else
#error "Hone runs on x86-64 and AArch64"
#endif

namespace hone {
namespace {

enum CpuidRegister : uint8_t { eax, ebx, ecx, edx };

/// The bits of XCR0 that say that the operating system saves the wider registers.
constexpr uint32_t avx_state = 0x06;
constexpr uint32_t avx512_state = 0xe6;
constexpr uint32_t tile_state = 0x60000;

struct X86Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  CpuidRegister output;
  int bit;
  uint32_t state = 0;
};

constexpr auto x86_features = std::to_array<X86Feature>({
    {"sse2", 1, 0, edx, 26},
    {"sse3", 1, 0, ecx, 0},
    {"ssse3", 1, 0, ecx, 9},
    {"sse4.1", 1, 0, ecx, 19},
    {"sse4.2", 1, 0, ecx, 20},
    {"popcnt", 1, 0, ecx, 23},
    {"lzcnt", 0x80000001, 0, ecx, 5},
    {"bmi", 7, 0, ebx, 3},
    {"bmi2", 7, 0, ebx, 8},
    {"avx", 1, 0, ecx, 28, avx_state},
    {"fma", 1, 0, ecx, 12, avx_state},
    {"f16c", 1, 0, ecx, 29, avx_state},
    {"avx2", 7, 0, ebx, 5, avx_state},
    {"avxvnni", 7, 1, eax, 4, avx_state},
    {"avx512f", 7, 0, ebx, 16, avx512_state},
    {"avx512dq", 7, 0, ebx, 17, avx512_state},
    {"avx512cd", 7, 0, ebx, 28, avx512_state},
    {"avx512bw", 7, 0, ebx, 30, avx512_state},
    {"avx512vl", 7, 0, ebx, 31, avx512_state},
    {"avx512vbmi", 7, 0, ecx, 1, avx512_state},
    {"avx512vnni", 7, 0, ecx, 11, avx512_state},
    {"avx512vpopcntdq", 7, 0, ecx, 14, avx512_state},
    {"avx512bf16", 7, 1, eax, 5, avx512_state},
    {"avx512fp16", 7, 0, edx, 23, avx512_state},
    {"amx-tile", 7, 0, edx, 24, tile_state},
    {"amx-int8", 7, 0, edx, 25, tile_state},
    {"amx-bf16", 7, 0, edx, 22, tile_state},
});

struct ArmFeature {
  std::string_view name;
  bool in_hwcap2;
  int bit;
};

constexpr auto arm_features = std::to_array<ArmFeature>({
    {"fp-armv8", false, 0},
    {"neon", false, 1},
    {"fullfp16", false, 10},
    {"rdm", false, 12},
    {"dotprod", false, 20},
    {"fp16fml", false, 23},
    {"i8mm", true, 13},
    {"bf16", true, 14},
});

/// The models from `first` to `last` of an x86 family, or the parts of an Arm implementer.
struct CpuModels {
  uint32_t family;
  uint32_t first;
  uint32_t last;
  std::string_view name;
};

#if defined(__x86_64__)

std::array<uint32_t, 4> cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  std::array<uint32_t, 4> result{};  // Stays zero for a leaf that the processor lacks.
  __get_cpuid_count(leaf, subleaf, &result[eax], &result[ebx], &result[ecx], &result[edx]);
  return result;
}

/// Linux lets a process use them only once it has asked, since they enlarge each signal's frame.
bool allow_tile_registers() {
  constexpr int tile_data = 18;  // Their bit in XCR0.
  return syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, tile_data) == 0;
}

bool is_present(const X86Feature& feature) {
  uint32_t saved_state = 0;
  if ((cpuid(1)[ecx] & bit_OSXSAVE) != 0) asm("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
  return (cpuid(feature.leaf, feature.subleaf)[feature.output] >> feature.bit & 1) != 0 &&
         (saved_state & feature.state) == feature.state &&
         (feature.state != tile_state || allow_tile_registers());
}

constexpr const auto& native_features = x86_features;
constexpr std::string_view native_triple = x86_triple;

/// The first match counts. Family 6 is Intel's; 0x17 and above are AMD's.
constexpr auto cpu_models = std::to_array<CpuModels>({
    {6, 0x3c, 0x3c, "haswell"},        {6, 0x3f, 0x3f, "haswell"},
    {6, 0x45, 0x46, "haswell"},        {6, 0x3d, 0x3d, "broadwell"},
    {6, 0x47, 0x47, "broadwell"},      {6, 0x4f, 0x4f, "broadwell"},
    {6, 0x56, 0x56, "broadwell"},      {6, 0x4e, 0x4e, "skylake"},
    {6, 0x5e, 0x5e, "skylake"},        {6, 0x8e, 0x8e, "skylake"},
    {6, 0x9e, 0x9e, "skylake"},        {6, 0xa5, 0xa6, "skylake"},
    {6, 0x55, 0x55, "skylake-avx512"}, {6, 0x6a, 0x6c, "icelake-server"},
    {6, 0x7d, 0x7e, "icelake-client"}, {6, 0x8c, 0x8d, "tigerlake"},
    {6, 0xa7, 0xa7, "rocketlake"},     {6, 0x97, 0x97, "alderlake"},
    {6, 0x9a, 0x9a, "alderlake"},      {6, 0xb7, 0xb7, "raptorlake"},
    {6, 0xba, 0xba, "raptorlake"},     {6, 0xbf, 0xbf, "raptorlake"},
    {6, 0xaa, 0xac, "meteorlake"},     {6, 0x8f, 0x8f, "sapphirerapids"},
    {6, 0xcf, 0xcf, "emeraldrapids"},  {6, 0xad, 0xae, "graniterapids"},
    {0x17, 0x00, 0x2f, "znver1"},      {0x17, 0x30, 0xff, "znver2"},
    {0x19, 0x10, 0x1f, "znver4"},      {0x19, 0x00, 0x5f, "znver3"},
    {0x19, 0x60, 0xff, "znver4"},      {0x1a, 0x00, 0xff, "znver5"},
});

std::array<uint32_t, 2> family_and_model() {
  const uint32_t id = cpuid(1)[eax];
  const uint32_t family = id >> 8 & 0xf;
  return {family == 0xf ? family + (id >> 20 & 0xff) : family, (id >> 4 & 0xf) | (id >> 12 & 0xf0)};
}

#else

bool is_present(const ArmFeature& feature) {
  return (getauxval(feature.in_hwcap2 ? AT_HWCAP2 : AT_HWCAP) >> feature.bit & 1) != 0;
}

constexpr const auto& native_features = arm_features;
constexpr std::string_view native_triple = arm_triple;

constexpr auto cpu_models = std::to_array<CpuModels>({
    {0x41, 0xd03, 0xd03, "cortex-a53"},
    {0x41, 0xd05, 0xd05, "cortex-a55"},
    {0x41, 0xd07, 0xd07, "cortex-a57"},
    {0x41, 0xd08, 0xd08, "cortex-a72"},
    {0x41, 0xd09, 0xd09, "cortex-a73"},
    {0x41, 0xd0a, 0xd0a, "cortex-a75"},
    {0x41, 0xd0b, 0xd0b, "cortex-a76"},
    {0x41, 0xd0c, 0xd0c, "neoverse-n1"},
    {0x41, 0xd0d, 0xd0d, "cortex-a77"},
    {0x41, 0xd40, 0xd40, "neoverse-v1"},
    {0x41, 0xd41, 0xd42, "cortex-a78"},
    {0x41, 0xd44, 0xd44, "cortex-x1"},
    {0x41, 0xd49, 0xd49, "neoverse-n2"},
    {0x41, 0xd4f, 0xd4f, "neoverse-v2"},
});

/// The implementer and part number in MIDR_EL1.
std::array<uint32_t, 2> family_and_model() {
  uint64_t id = 0;
  const int fastest = core_kinds(usable_cpus()).front().front();
  std::ifstream(cpu_folder(fastest) / "regs/identification/midr_el1") >> std::hex >> id;
  return {static_cast<uint32_t>(id >> 24 & 0xff), static_cast<uint32_t>(id >> 4 & 0xfff)};
}

#endif

template <typename Features, typename Predicate>
std::vector<std::string> sorted_names(const Features& features, Predicate wanted) {
  std::vector<std::string> names;
  for (const auto& feature : features) {
    if (wanted(feature)) names.emplace_back(feature.name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

std::string_view host_triple() { return native_triple; }

std::string host_cpu() {
  const auto [family, model] = family_and_model();
  for (const CpuModels& models : cpu_models) {
    if (models.family == family && model >= models.first && model <= models.last) {
      return std::string(models.name);
    }
  }
  return "generic";
}

const std::vector<std::string>& host_features() {
  // In a virtual machine each `cpuid` traps, and every load of a module asks.
  static const std::vector<std::string> features = sorted_names(native_features, is_present);
  return features;
}

std::vector<std::string> known_features(std::string_view triple) {
  const auto all = [](const auto&) { return true; };
  return triple == x86_triple ? sorted_names(x86_features, all) : sorted_names(arm_features, all);
}

}  // namespace hone
