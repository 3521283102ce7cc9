#include "compiler/backends/cpu/space/prices.h"

#include <string_view>

namespace hone {
namespace {

struct KnownCore {
  std::string_view cpu_prefix;
  std::string_view feature;  ///< Which the target must also have, if one is given.
  CpuPrices prices;
};

/// The first row that matches counts. Each gives the source of what differs from the defaults.
constexpr auto known_cores = std::to_array<KnownCore>({
    // By its design, Zen 4 runs each 512-bit instruction as two halves.
    {"znver4", "", {.vector_unit_bytes = 32}},

    // AMD's other cores. Timings recorded on a Zen 5 test the defaults. That core reads one stream
    // at 40 GB/s, and four or eight at 31 at best.
    {"znver", "", {.several_streams_loss = 0.3}},

    // Intel's servers, which stand for every other core with AVX-512. Measured on an Ice Lake Xeon:
    // its multiply-adds lose more to the loads between them, and it waits for its distant L3.
    {"", "avx512f", {.interference = 0.6, .wait_cycles_per_byte = {0, 1.0 / 9, 1.0 / 7}}},

    // Intel's other cores, which stand for the rest with AVX2. Measured on that Xeon, held to AVX2.
    {"", "avx2", {.interference = 0.6}},
});

}  // namespace

const CpuPrices& prices_of(const Target& target) {
  static constexpr CpuPrices defaults;
  for (const KnownCore& core : known_cores) {
    if (target.cpu.starts_with(core.cpu_prefix) &&
        (core.feature.empty() || target.has(core.feature)))
      return core.prices;
  }
  return defaults;
}

}  // namespace hone
