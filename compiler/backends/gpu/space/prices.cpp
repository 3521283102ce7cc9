#include "compiler/backends/gpu/space/prices.h"

#include <map>

namespace hone::gpu {

GpuPrices prices_of(const Gpu& gpu) {
  // By compute capability, from NVIDIA's descriptions of the architectures. On Hopper, `mma.sync`
  // is reported to reach 63% of the peak.
  static const std::map<int, GpuPrices> known{
      {75, {.shared_bytes = 64 << 10}},
      {80, {.shared_bytes = 163 << 10, .mma_products = 1024}},
      {86, {.shared_bytes = 99 << 10}},
      {87, {.shared_bytes = 163 << 10, .mma_products = 1024}},
      {89, {.shared_bytes = 99 << 10}},
      {90, {.shared_bytes = 227 << 10, .mma_products = 1290}},
      {100, {.shared_bytes = 227 << 10, .mma_products = 1024}},
      {120, {.shared_bytes = 99 << 10}},
  };
  const auto found = known.find(gpu.capability);
  return found == known.end() ? GpuPrices{} : found->second;
}

}  // namespace hone::gpu
