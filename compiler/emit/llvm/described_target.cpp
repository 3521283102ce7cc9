#include "compiler/emit/llvm/described_target.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <charconv>
#include <map>

#include "runtime/base/error.h"
#include "runtime/target/cpu.h"

namespace hone {
namespace {

std::vector<std::string> x86_features(const std::string& cpu) {
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu == "generic" ? "x86-64" : cpu, listed);
  llvm::StringMap<bool> implied;
  for (const llvm::StringRef feature : listed) {
    implied[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, implied);
  }
  std::vector<std::string> features;
  for (const auto& feature : implied) features.push_back(feature.getKey().str());
  return features;
}

std::vector<std::string> arm_features(const std::string& cpu) {
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(llvm::AArch64::parseCpu(cpu).value());
  std::vector<std::string> features;
  extensions.toLLVMFeatureList(features);
  for (std::string& feature : features) {
    if (feature.starts_with('+')) feature.erase(0, 1);
  }
  return features;
}

/// The most shared memory that a block can ask for, from CUDA's table of compute capabilities.
int64_t shared_bytes_of(int capability) {
  static const std::map<int, int64_t> kibibytes{
      {70, 96},  {72, 96},   {75, 64},   {80, 163},  {86, 99},  {87, 163}, {89, 99},
      {90, 227}, {100, 227}, {103, 227}, {110, 227}, {120, 99}, {121, 99}};
  const auto known = kibibytes.find(capability);
  return known == kibibytes.end() ? Gpu::most_static_shared_bytes : known->second << 10;
}

Gpu nvidia_gpu(const std::string& name) {
  const bool has_wgmma = name == "sm_90a";
  Gpu gpu{.api = "cuda",
          .name = "generic",
          .ptx = has_wgmma ? Gpu::wgmma_ptx : Gpu::newest_ptx_used,
          .units = has_wgmma ? 132 : 40,
          .block_threads = 1024,
          .has_wgmma = has_wgmma};
  const char* end = name.data() + name.size() - (has_wgmma ? 1 : 0);
  if (std::from_chars(name.data() + 3, end, gpu.capability).ptr != end || gpu.capability < 50)
    throw InputError("unknown GPU {}; name a compute capability from sm_50 on, or sm_90a", name);
  gpu.shared_bytes = shared_bytes_of(gpu.capability);
  return gpu;
}

/// From gfx9 on, since earlier ones have no HIP.
void require_known_architecture(const std::string& name) {
  if (llvm::AMDGPU::getIsaVersion(name).Major < 9 || name.ends_with("generic"))
    throw InputError("unknown AMD GPU {}; name an architecture such as gfx90a, gfx942 or gfx1100",
                     name);
}

Gpu amd_gpu(const std::string& name) {
  require_known_architecture(name);
  return {.api = "hip",
          .name = "generic",
          .units = 40,
          .warp = llvm::AMDGPU::getIsaVersion(name).Major == 9 ? 64 : 32,
          .block_threads = 1024,
          .shared_bytes = 64 << 10,
          .architecture = name};
}

void require_known_triple(const std::string& triple) {
  if (triple != x86_triple && triple != arm_triple) {
    throw InputError("Hone compiles for {} and {}, not {}", x86_triple, arm_triple, triple);
  }
}

}  // namespace

std::vector<std::string> known_cpus(const std::string& triple) {
  require_known_triple(triple);
  llvm::SmallVector<llvm::StringRef> names;
  if (triple == x86_triple) {
    llvm::X86::fillValidCPUArchList(names, /*Only64Bit=*/true);
  } else {
    llvm::AArch64::fillValidCPUArchList(names);
  }
  if (!llvm::is_contained(names, "generic")) names.emplace_back("generic");
  return {names.begin(), names.end()};
}

Target described_target(const std::string& triple, const std::string& cpu) {
  require_known_triple(triple);
  if (cpu.starts_with("sm_"))
    return {.triple = triple, .l2_bytes = 4 << 20, .gpu = nvidia_gpu(cpu)};
  if (cpu.starts_with("gfx")) return {.triple = triple, .l2_bytes = 4 << 20, .gpu = amd_gpu(cpu)};
  if (const std::vector<std::string> known = known_cpus(triple); !llvm::is_contained(known, cpu))
    throw InputError("unknown CPU {}; choose from {}", cpu, fmt::join(known, ", "));
  const std::vector<std::string> listed =
      triple == x86_triple ? x86_features(cpu) : arm_features(cpu);
  std::vector<std::string> features = known_features(triple);
  std::erase_if(features,
                [&](const std::string& name) { return !llvm::is_contained(listed, name); });
  return {.triple = triple,
          .cpu = cpu,
          .features = features,
          .l1_bytes = 32 << 10,
          .l2_bytes = 512 << 10,
          .l3_bytes = 4 << 20,
          .threads = 4};
}

Target metal_target() {
  // Metal has no f64. It can bind 31 buffers, of which two hold the arguments.
  return {.triple = std::string(host_triple()),
          .l2_bytes = 4 << 20,
          .gpu = Gpu{.api = "metal",
                     .name = "generic",
                     .units = 10,
                     .shared_bytes = 32 << 10,
                     .has_f64 = false,
                     .bindings = 29}};
}

void require_supported(const Target& target) {
  require_known_triple(target.triple);
  if (target.gpu && target.gpu->api == "hip") require_known_architecture(target.gpu->architecture);
  const std::vector<std::string> known = known_features(target.triple);
  for (const std::string& feature : target.features) {
    if (!llvm::is_contained(known, feature)) {
      throw InputError("unknown feature {}; choose from {}", feature, fmt::join(known, ", "));
    }
  }
}

}  // namespace hone
