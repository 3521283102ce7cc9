#include "runtime/target.h"

#include "runtime/cpu.h"
#include "runtime/topology.h"

namespace hone {

Target host_target() {
  const std::vector<int> cpus = usable_cpus();
  const int cores = count_cores(cpus);
  // Many Arm boards report no cache sizes. Few cores have less than these.
  return {.triple = std::string(host_triple()),
          .cpu = host_cpu(),
          .features = host_features(),
          .l1_bytes = cache_bytes(cpus.front(), 1).value_or(32 << 10),
          .l2_bytes = cache_bytes(cpus.front(), 2).value_or(256 << 10),
          .l3_bytes = cache_bytes(cpus.front(), 3).value_or(0),
          .threads = std::min(cores, cgroup_quota().value_or(cores))};
}

}  // namespace hone
