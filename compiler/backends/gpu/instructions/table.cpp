#include "compiler/backends/gpu/instructions/table.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"

namespace hone::gpu {

bool MatrixInstruction::runs_on(const Gpu& gpu) const {
  return gpu.api == "cuda" && gpu.capability >= capability && (gpu.has_wgmma || !is_wgmma());
}

bool MatrixInstruction::is_trusted_on(const Gpu& gpu) const {
  return runs_on(gpu) && std::ranges::count(gpu.failed_instructions, name) == 0;
}

bool MatrixInstruction::has_registers(int64_t block_threads, int64_t columns) const {
  // Each of four schedulers has 512 registers for a lane, and deals them to its warps in eights.
  // ptxas cannot spill a `wgmma`'s own sums, and wants 26 more beside them.
  const int64_t warps = ceil_div(block_threads, 4 * warp_threads);
  return !is_wgmma() || columns / 2 + 26 <= 512 / warps / 8 * 8;
}

std::span<const MatrixInstruction> matrix_instructions() {
  using enum DType;
  constexpr int64_t warp = warp_threads;
  constexpr int64_t warpgroup = 4 * warp_threads;
  static const MatrixInstruction table[] = {
      {"mma_f16", 80, warp, 32, f32, {f16}},
      {"mma_f16_k8", 75, warp, 16, f32, {f16}},
      {"mma_bf16", 80, warp, 32, f32, {bf16}},
      {"mma_int8", 80, warp, 32, i32, {i8, u8}, 2},
      {"mma_tf32", 80, warp, 32, f32, {f32}, 0.5, ProductPrecision::tf32},
      {"wgmma_f16", 90, warpgroup, 32, f32, {f16}},
      {"wgmma_bf16", 90, warpgroup, 32, f32, {bf16}},
      // Factors of unlike signs would need PTX 8.4, and so a later driver.
      {"wgmma_i8", 90, warpgroup, 32, i32, {i8}, 2},
      {"wgmma_u8", 90, warpgroup, 32, i32, {u8}, 2},
      {"wgmma_tf32", 90, warpgroup, 32, f32, {f32}, 0.5, ProductPrecision::tf32},
  };
  return table;
}

const MatrixInstruction* find_instruction(std::string_view name) {
  const auto rows = matrix_instructions();
  const auto found = std::ranges::find(rows, name, &MatrixInstruction::name);
  return found == rows.end() ? nullptr : &*found;
}

}  // namespace hone::gpu
