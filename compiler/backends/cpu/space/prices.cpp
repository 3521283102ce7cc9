#include "compiler/backends/cpu/space/prices.h"

#include <algorithm>
#include <string_view>

#include "runtime/base/error.h"

namespace hone {
namespace {

struct Row {
  std::string_view cpu_prefix;
  std::string_view feature;      ///< Which the target must also have, if one is given.
  std::string_view measured_on;  ///< For any other core, the row is a guess.
  CpuPrices prices;
};

/// The first row that matches counts. Each gives the source of what differs from the defaults.
constexpr auto rows = std::to_array<Row>({
    // By its design, Zen 4 runs each 512-bit instruction as two halves.
    {"znver4", "", "", {.vector_unit_bytes = 32}},

    // AMD's other cores. A Zen 5 reads one stream at 40 GB/s, and four or eight at 31 at best.
    {"znver", "", "znver5", {.several_streams_loss = 0.3}},

    // Intel's servers, which stand for every other core with AVX-512. An Ice Lake's multiply-adds
    // lose more to the loads between them, and it waits for its distant L3.
    {"",
     "avx512f",
     "icelake-server",
     {.interference = 0.6, .wait_cycles_per_byte = {0, 1.0 / 9, 1.0 / 7}}},

    // Intel's other cores, which stand for the rest with AVX2. It is that Xeon, held to AVX2.
    {"", "avx2", "icelake-server", {.interference = 0.6}},

    {},
});

const Row& row_for(const Target& target) {
  return *std::ranges::find_if(rows, [&](const Row& row) {
    return target.cpu.starts_with(row.cpu_prefix) &&
           (row.feature.empty() || target.has(row.feature));
  });
}

/// Visits each price that a target may carry, with its name and its range.
void for_each_named(CpuPrices& prices, const auto& visit) {
  visit("cycles_per_second", prices.cycles_per_second, 2e8, 8e9);
  visit("vectors_per_cycle", prices.vectors_per_cycle, 0.5, 6);
  visit("vector_unit_bytes", prices.vector_unit_bytes, 8, 64);
  visit("multiply_add_latency", prices.multiply_add_latency, 2, 12);
  visit("interference", prices.interference, 0.15, 1);
  visit("l2_bytes_per_cycle", prices.bytes_per_cycle[0], 2, 128);
  visit("l3_bytes_per_cycle", prices.bytes_per_cycle[1], 1, 128);
  visit("memory_bytes_per_cycle", prices.bytes_per_cycle[2], 0.5, 64);
  visit("l3_wait_cycles_per_byte", prices.wait_cycles_per_byte[1], 0, 1);
  visit("memory_wait_cycles_per_byte", prices.wait_cycles_per_byte[2], 0, 2);
  visit("several_streams_loss", prices.several_streams_loss, 0, 1);
}

}  // namespace

CpuPrices prices_of(const Target& target) {
  CpuPrices prices = row_for(target).prices;
  if (target.prices.empty()) return prices;
  for_each_named(prices, [&](std::string_view name, double& price, double low, double high) {
    for (const auto& [carried, value] : target.prices) {
      if (carried == name) price = std::clamp(value, low, high);
    }
  });
  return prices;
}

bool is_known_core(const Target& target) {
  return !target.cpu.empty() && row_for(target).measured_on == target.cpu;
}

NamedPrices name_prices(CpuPrices prices) {
  NamedPrices named;
  for_each_named(prices, [&](const char* name, double price, double low, double high) {
    named[name] = std::clamp(price, low, high);
  });
  return named;
}

void require_plausible(const NamedPrices& prices) {
  CpuPrices any;
  for_each_named(any, [&](const char* name, double, double low, double high) {
    const auto found = prices.find(name);
    if (found != prices.end() && (found->second < low || found->second > high)) {
      throw InputError("the price \"{}\" must be between {:g} and {:g}, not {:g}", name, low, high,
                       found->second);
    }
  });
}

}  // namespace hone
