#include "runtime/target/target.h"

#include <array>

#include "runtime/target/cpu.h"
#include "runtime/target/topology.h"

namespace hone {

Target host_target() {
  const std::vector<int> cpus = core_kinds(usable_cpus()).front();
  // Many Arm boards report no cache sizes. Few cores have less than these.
  return {.triple = std::string(host_triple()),
          .cpu = host_cpu(),
          .features = host_features(),
          .l1_bytes = cache_bytes(cpus.front(), 1).value_or(32 << 10),
          .l2_bytes = cache_bytes(cpus.front(), 2).value_or(256 << 10),
          .l3_bytes = cache_bytes(cpus.front(), 3).value_or(0),
          .threads = within_quota(count_cores(cpus))};
}

bool can_run(const Target& device, const Target& code) {
  if (!device.gpu && !code.gpu) {
    return device.triple == code.triple &&
           (!code.accelerator || device.accelerator == code.accelerator) &&
           std::ranges::all_of(code.features, [&](const auto& each) { return device.has(each); });
  }
  if (!device.gpu || !code.gpu) return false;
  const Gpu& has = *device.gpu;
  const Gpu& needs = *code.gpu;
  const auto has_if_needed = [&](bool Gpu::* feature) { return has.*feature || !(needs.*feature); };
  return has.api == needs.api && has.architecture == needs.architecture &&
         has.bindings >= needs.bindings && (needs.cuts_loops || !has.cuts_loops) &&
         has.capability >= std::min(needs.capability, Gpu::newest_capability_used) &&
         has.ptx >= std::min(needs.ptx, Gpu::newest_ptx_used) &&
         has.block_threads >= needs.block_threads && has.shared_bytes >= needs.shared_limit() &&
         std::ranges::all_of(std::array{&Gpu::has_f64, &Gpu::has_i64, &Gpu::has_8_bit_storage,
                                        &Gpu::has_16_bit_storage, &Gpu::has_float_controls},
                             has_if_needed);
}

}  // namespace hone
