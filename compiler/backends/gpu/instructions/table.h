#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/backends/space.h"

namespace hone::gpu {

inline constexpr int64_t warp_threads = 32;

/// A row of the table of tensor-core instructions. Its threads together add a product of `rows` by
/// `depth_bytes` and `depth_bytes` by some columns to sums in their registers.
///
/// All rows lay their sums out alike. Each warp has 16 rows. In each 8 columns, lane `l` has
/// columns `l % 4 * 2` and the next, of row `l / 4` and then of the row 8 below.
struct MatrixInstruction {
  std::string_view name;
  int capability;  ///< The least that has it.
  /// A warp runs `mma.sync` on registers. Four run `wgmma`, which reads shared memory itself.
  int64_t threads;
  int64_t depth_bytes;
  DType sum_type;
  std::vector<DType> operand_types;  ///< Each factor has one of these.
  /// Its multiply-adds in a cycle, as a multiple of the device's for `f16`.
  double rate = 1;
  ProductPrecision precision = ProductPrecision::full;  ///< It rounds its operands to this.

  bool is_wgmma() const { return threads > warp_threads; }
  int64_t rows() const { return 16 * threads / warp_threads; }
  int64_t element_bytes() const { return byte_size(operand_types[0]); }

  /// Whether it reads an operand that is contiguous along the result's axis, and not the reduced
  /// one.
  bool transposes() const { return element_bytes() == 2; }

  bool runs_on(const Gpu& gpu) const;

  /// Whether a block of `block_threads` has the registers for one use that takes `columns`.
  bool has_registers(int64_t block_threads, int64_t columns) const;
  /// It also has not failed its check there.
  bool is_trusted_on(const Gpu& gpu) const;
};

/// Where several fit a product, the earlier of each kind is the faster.
std::span<const MatrixInstruction> matrix_instructions();

/// Null if there is none of that name.
const MatrixInstruction* find_instruction(std::string_view name);

}  // namespace hone::gpu
