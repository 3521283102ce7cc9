#include "compiler/backends/gpu/lower/fragments.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/backends/gpu/lower/tile_copy.h"

namespace hone::gpu {

Words load_fragment(Launching& launch, const StagedTile& tile, bool is_left, const Expr& first,
                    int64_t step) {
  // Each eight lanes name the lines of one word's matrix. A left operand's second word has its next
  // rows, and a right operand's has more of the reduction.
  const Expr lane = launch.thread % warp_threads;
  const bool lines_come_first = is_left != tile.is_transposed;
  const Expr line = lines_come_first ? lane % 16 : lane / 16 * 8 + lane % 8;
  const Expr chunk = lines_come_first ? lane / 16 : lane / 8 % 2;
  LoopBuilder& builder = launch.builder;
  const Expr address =
      tile.is_transposed
          ? chunk_address(builder, tile.layout, tile.start, 16 * step + line, first / 8 + chunk)
          : chunk_address(builder, tile.layout, tile.start, first + line, 2 * step + chunk);
  return Assembler(builder).load_matrices(address, tile.is_transposed);
}

Expr describe_fragment(LoopBuilder& builder, const StagedTile& tile, const Expr& first,
                       int64_t offset, int64_t step) {
  const SwizzledTile& layout = tile.layout;
  // A transposed tile has 16-bit elements, and `first` starts a panel.
  const int64_t position_bytes = tile.is_transposed ? 2 * layout.lines : layout.panel_bytes;
  const int64_t depth = step * fragment_bytes;
  const int64_t step_offset =
      tile.is_transposed
          ? depth / 2 * layout.panel_bytes
          : depth / layout.panel_bytes * layout.panel_stride() + depth % layout.panel_bytes;
  // The fields count chunks: the address from bit 0, the distance between panels from bit 16, and
  // that between groups of eight lines from bit 32. Bits 62 and 63 give the swizzle.
  const int64_t between_panels = tile.is_transposed ? layout.panel_stride() / chunk_bytes : 1;
  const uint64_t between_groups = 8 * layout.panel_bytes / chunk_bytes;
  const uint64_t swizzle = 8 - std::countr_zero(static_cast<uint64_t>(layout.panel_bytes));
  const Expr address = builder.bind(tile.start + builder.bind(first * u32(position_bytes)));
  const Expr low =
      builder.bind(binary(Op::shift_right, address & u32(0x3ffff), u32(4))) +
      u32((offset * position_bytes + step_offset) / chunk_bytes + (between_panels << 16));
  return builder.bind(
      cast(DType::u64, low) |
      integer_constant(DType::u64, static_cast<int64_t>(between_groups << 32 | swizzle << 62)));
}

Sums::Sums(LoopBuilder& builder, const MatrixInstruction& row, int64_t rows, int64_t columns)
    : row_(row), rows_(rows), columns_(columns) {
  for (int64_t i = 0; i < rows * columns / row.threads; ++i)
    registers_.push_back(builder.new_register(integer_constant(row.sum_type, 0)));
}

std::span<const Expr> Sums::at(int64_t row, int64_t column, int64_t columns) const {
  return all().subspan((row / row_.rows() * columns_ + column) / 2, columns / 2);
}

void Sums::for_each_part(const Launching& launch, const std::array<Axis, 2>& axes,
                         const std::array<Expr, 2>& corner, const Visitor& visitor) const {
  constexpr int64_t part_columns = 16;  // Few, so that what an epilogue reads needs few registers.
  const Expr lane = launch.thread % warp_threads;
  const Expr first_row = corner[0] + launch.thread % row_.threads / warp_threads * 16 + lane / 4;
  Positions rows{axes[0].name};
  for (int64_t row = 0; row < rows_; row += row_.rows()) {
    for (const int64_t half : {0, 8})
      add_run(rows, first_row + (row + half), 1, axes[0].extent, launch.builder);
  }
  for (int64_t first = 0; first < columns_; first += part_columns) {
    Positions columns{axes[1].name};
    for (int64_t column = first; column < first + part_columns; column += 8)
      add_run(columns, corner[1] + column + lane % 4 * 2, 2, axes[1].extent, launch.builder);
    std::vector<Expr> registers;
    for (int64_t row = 0; row < rows_; row += row_.rows()) {
      const std::span<const Expr> part = at(row, first, part_columns);
      for (const size_t i : {0, 1, 4, 5, 2, 3, 6, 7}) registers.push_back(part[i]);
    }
    visitor(rows, std::move(columns), std::move(registers));
  }
}

}  // namespace hone::gpu
