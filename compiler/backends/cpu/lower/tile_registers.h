#pragma once

#include <functional>
#include <vector>

#include "compiler/backends/cpu/instructions/use.h"
#include "compiler/backends/cpu/lower/tile.h"
#include "compiler/loops/loop_builder.h"

namespace hone {

/// One register tile's sums in AMX's tile registers, which are set to its shape and cleared.
class TileRegisters {
 public:
  /// Each use of the instruction will take `terms` along its depth axis.
  TileRegisters(const InstructionUse& use, const Tile& tile, int64_t terms, LoopBuilder& builder);

  /// `tile` is the same but for where it begins along the reduction. `term` is the flat product.
  void add_products(const Expr& term, const Tile& tile) const;

  void store() const;

  /// A `read` of one vector of the sums that were stored.
  Expr sums_at(const TilePoint& point) const;

 private:
  void configure(int64_t runs) const;
  int64_t rows_in(int64_t block) const;
  void for_each_sum(const std::function<void(int64_t block, int64_t vector)>& visit) const;

  const InstructionUse& use_;
  LoopBuilder& builder_;
  int64_t rows_;
  int64_t blocks_;  ///< Of rows.
  int64_t vectors_;
};

/// The scratch of a kernel that uses tile registers.
std::vector<Buffer> tile_register_buffers();

/// Each task that uses them must be emitted inside this. Other code may have set them between two
/// tasks, and the system saves them on each switch of threads until they are released.
void with_tile_registers(LoopBuilder& builder, const std::function<void()>& emit_task);

}  // namespace hone
