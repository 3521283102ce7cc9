#include "compiler/backends/cpu/price_probes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/kernel/text.h"
#include "runtime/base/error.h"

namespace hone::cpu {
namespace {

/// The probes, in order.
enum Measured : uint8_t {
  clock,
  chain,
  peak,
  peak_of_halves,
  loaded,
  from_l2,
  from_l3,
  from_memory,
  from_memory_in_streams,
  probe_count,
};

/// A register tile that hides the latency, and fits in 16 registers.
constexpr int64_t tile_rows = 4;
constexpr int64_t tile_vectors = 3;
/// Of a probe of the core. A call is then too short to be interrupted often.
constexpr int64_t steps = 1 << 15;
/// A kernel also writes, and hops between rows. On a Zen 5, the prices that rank recorded timings
/// best are this share of what a loop that only reads achieves.
constexpr double usual_share_of_bandwidth = 0.65;

int64_t full_lanes(const Target& target) { return target.vector_bytes() / byte_size(DType::f32); }

/// `kernel` has one stage `y`, which keeps all but its reduced axes `s` and `r` in registers.
Probe make_probe(const std::string& kernel, int64_t lanes, int64_t work) {
  const StageSchedule stage{.stage = "y",
                            .loops = {{"s"}, {"r"}},
                            .vector_axis = lanes > 1 ? "j" : "",
                            .lanes = static_cast<int>(lanes)};
  return {parse_kernel(kernel), {.stages = {stage}}, work};
}

/// Each step is eight integer operations of one cycle, of which each waits for the one before.
Probe count_cycles() {
  return make_probe(fmt::format(R"(kernel count(x: i64[64]) -> (y: i64[1]) {{
      y[j < 1] = reduce((x[r]) for s < {}, r < 64) {{
        let half = (((a[0] + a[1]) ^ a[1]) + a[1]) ^ a[1];
        a = 0 then (((half + a[1]) ^ a[1]) + a[1]) ^ a[1]
        return a
      }}
    }})",
                                steps / 64),
                    1, 8 * steps);
}

/// Counts the vectors' multiply-adds. Operands that are not loaded stay in registers.
Probe multiply_add(int64_t rows, int64_t vectors, int64_t lanes, bool loads) {
  constexpr int64_t depth = 64;
  return make_probe(
      fmt::format(R"(kernel product(a: f32[{0}, {1}], b: f32[{0}, {2}]) -> (y: f32[{1}, {2}]) {{
      y[i, j] = sum(a[{3}, i] * b[{3}, j] for s < {4}, r < {0})
    }})",
                  depth, rows, vectors * lanes, loads ? "r" : "s % 2", steps / depth),
      lanes, rows * vectors * steps);
}

/// Counts the bytes, which it sums over and over.
Probe read_bytes(const Target& target, int64_t bytes, int64_t streams) {
  const int64_t columns = 8 / streams * full_lanes(target);
  const int64_t step = streams * columns * byte_size(DType::f32);
  const int64_t depth = bytes / step | 1;  // Odd, so that the streams use different cache sets.
  const int64_t repeats = (int64_t{16} << 20) / bytes + 1;
  return make_probe(fmt::format(R"(kernel read(x: f32[{0}]) -> (y: f32[{1}, {2}]) {{
      y[i, j] = sum(x[(i * {3} + r) * {2} + j] for s < {4}, r < {3})
    }})",
                                streams * depth * columns, streams, columns, depth, repeats),
                    full_lanes(target), step * depth * repeats);
}

double in_steps_of(double step, double value) { return std::round(value / step) / (1 / step); }

/// To the nearest of four steps in each doubling, and then to two digits.
double coarse(double value) {
  const double stepped = std::exp2(in_steps_of(0.25, std::log2(value)));
  return std::stod(fmt::format("{:.2g}", stepped));
}

}  // namespace

std::vector<Probe> price_probes(const Target& target) {
  const int64_t lanes = full_lanes(target);
  const int64_t beyond_l2 =
      std::max(2 * target.l2_bytes, std::min(4 * target.l2_bytes, target.l3_bytes / 2));
  const int64_t beyond_l3 = std::clamp<int64_t>(3 * target.l3_bytes, 16 << 20, 256 << 20);
  return {count_cycles(),
          multiply_add(1, 1, lanes, true),
          multiply_add(tile_rows, tile_vectors, lanes, false),
          multiply_add(tile_rows, tile_vectors, lanes / 2, false),
          multiply_add(tile_rows, tile_vectors, lanes, true),
          read_bytes(target, target.l2_bytes / 2, 1),
          read_bytes(target, beyond_l2, 1),
          read_bytes(target, beyond_l3, 1),
          read_bytes(target, beyond_l3, 4)};
}

NamedPrices prices_from(const Target& target, std::span<const double> rates) {
  HONE_CHECK(rates.size() == probe_count);
  const auto per_cycle = [&](Measured probe) { return rates[probe] / rates[clock]; };
  CpuPrices prices;
  prices.cycles_per_second = 1e8 * std::round(rates[clock] / 1e8);
  prices.multiply_add_latency = std::round(1 / per_cycle(chain));

  const bool runs_in_halves = rates[peak_of_halves] > std::sqrt(2) * rates[peak];
  prices.vector_unit_bytes = target.vector_bytes() / (runs_in_halves ? 2.0 : 1.0);
  prices.vectors_per_cycle = in_steps_of(0.5, per_cycle(runs_in_halves ? peak_of_halves : peak));
  constexpr double multiply_adds_a_load =
      1.0 * tile_rows * tile_vectors / (tile_rows + tile_vectors);
  prices.interference = in_steps_of(0.05, (rates[peak] / rates[loaded] - 1) * multiply_adds_a_load);

  // With no L3, the model sees the same bytes come into L2 and into L3, and must charge them once.
  const auto bandwidth = [&](Measured probe) {
    return coarse(usual_share_of_bandwidth * per_cycle(probe));
  };
  const bool has_l3 = target.l3_bytes > 2 * target.l2_bytes;
  prices.bytes_per_cycle = {bandwidth(from_l2), bandwidth(has_l3 ? from_l3 : from_l2),
                            bandwidth(from_memory)};
  // A product waits for as long as its constants take to come, less the time that it computes with
  // them. Its usual tile has six rows.
  const double cycles_of_use = 6 / (prices.vectors_per_cycle * prices.vector_unit_bytes);
  prices.wait_cycles_per_byte = {
      0, has_l3 ? in_steps_of(0.02, 1 / prices.bytes_per_cycle[1] - cycles_of_use) : 0,
      in_steps_of(0.02, 1 / prices.bytes_per_cycle[2])};
  prices.several_streams_loss =
      in_steps_of(0.1, rates[from_memory] / rates[from_memory_in_streams] - 1);
  return name_prices(prices);
}

}  // namespace hone::cpu
