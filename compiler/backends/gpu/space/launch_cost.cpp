#include "compiler/backends/gpu/space/launch_cost.h"

#include <cmath>

namespace hone::gpu {
namespace {

/// The count of registers is rough, so it keeps well clear of the 255 that a thread can have.
constexpr double safe_registers = 200;
/// Nearly all of attention's hold sums and queries, which are counted exactly.
constexpr double safe_attention_registers = 216;

/// The larger of two limits, a little more when they are close, since overlap is never perfect.
double overlapped(double a, double b) { return std::pow(std::pow(a, 4) + std::pow(b, 4), 0.25); }

}  // namespace

void price(LaunchCost& cost, const Gpu& gpu, const GpuPrices& prices) {
  const double warps = std::ceil(cost.threads / gpu.warp);
  const std::optional<AttentionTiling>& attention = cost.costliest->attention;
  // Each scheduler has its own registers, and one of them has the most warps.
  const double available = std::min(
      attention ? safe_attention_registers : safe_registers,
      prices.registers / prices.schedulers / gpu.warp / std::ceil(warps / prices.schedulers));
  const double spilling =
      1 + 8 * std::max(cost.registers / available - 1, 0.0) + (cost.registers > available ? 1 : 0);
  const double in_turn = std::ceil(cost.blocks / gpu.units);
  cost.resident = std::max(
      1.0, std::floor(std::min(
               {in_turn, prices.blocks, prices.threads / (warps * gpu.warp),
                prices.registers / (std::min(cost.registers, available) * warps * gpu.warp),
                prices.shared_bytes / std::max(cost.shared_bytes, 1.0)})));
  const std::optional<MatrixTiling>& matrix = cost.costliest->matrix;
  if (matrix && matrix->is_persistent) cost.resident = 1;
  const Pass& total = cost.total;
  cost.issuing = in_turn * warps * total.instructions / prices.schedulers * spilling;
  cost.loading = in_turn * warps * total.wavefronts;
  cost.multiplying = in_turn * total.multiplying * spilling;
  cost.waiting = std::ceil(in_turn / cost.resident) *
                 (total.waits + prices.lone_warp_instruction * total.instructions * spilling);
  const bool copies_tiles = matrix || (attention && attention->attention->row != nullptr);
  cost.fetching =
      std::max(in_turn * total.bytes / (copies_tiles ? prices.l2_chunk_bytes : prices.l2_bytes),
               cost.memory_bytes / (prices.memory_bytes * gpu.units));
  cost.cycles = prices.launch + cost.combining +
                overlapped(overlapped(overlapped(cost.issuing, cost.multiplying), cost.loading),
                           overlapped(cost.waiting, cost.fetching));
}

}  // namespace hone::gpu
