#include "compiler/backends/gpu/lower/matrix_tile.h"

#include <algorithm>
#include <utility>

#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/span.h"

namespace hone::gpu {

TilePosition locate_tile(const Grid& grid, const Expr& number, LoopBuilder& builder) {
  const MatrixTiling& tiling = grid.matrix.value();
  const FusedNest& nest = *grid.nest;
  const auto below = [&](const Expr& index, const Expr& count) {
    return builder.bind_index(builder.simplify(index),
                              {0, std::min(builder.bounds(count).high, Gpu::most_blocks) - 1});
  };
  TilePosition position{std::vector<Expr>(nest.axes.size(), 0)};
  const auto [row_axis, column_axis] = tiling.product->sides;
  const Expr rows = grid.block_count(row_axis);
  const Expr columns = grid.block_count(column_axis);
  const Expr tiles = builder.simplify(rows * columns);
  const Expr band_tiles = builder.simplify(tiling.band * columns);
  const Expr in_matrix = below(number % tiles, tiles);
  const Expr in_band = below(in_matrix % band_tiles, band_tiles);
  const Expr top = builder.simplify(in_matrix / band_tiles * tiling.band);
  const Expr height = builder.simplify(rows % tiling.band) == 0
                          ? tiling.band
                          : builder.bind_index(builder.simplify(minimum(rows - top, tiling.band)),
                                               {1, tiling.band});
  position.corner[row_axis] = below(top + in_band % height, rows) * tiling.block[0];
  position.corner[column_axis] = below(in_band / height, columns) * tiling.block[1];

  Expr rest = number / tiles;
  for (size_t axis = nest.parallel_axes; axis-- > 0;) {
    if (axis == row_axis || axis == column_axis) continue;
    position.corner[axis] = below(rest % nest.axes[axis].extent, nest.axes[axis].extent);
    rest = rest / nest.axes[axis].extent;
  }
  Expr depth = nest.axes.back().extent;
  if (grid.split_axis) {
    const int64_t part_depth = grid.axes.back().block_step;
    position.part = below(rest, grid.block_count(*grid.split_axis));
    position.corner.back() = position.part * part_depth;
    depth = minimum(depth - position.corner.back(), part_depth);
  }
  position.steps = builder.simplify(steps_in(depth, tiling.depth));
  return position;
}

MatrixTile::MatrixTile(const Grid& grid, Launching& launch, Expr group)
    : grid_(grid),
      tiling_(grid.matrix.value()),
      launch_(launch),
      assembler_(launch.builder),
      use_{tiling_.row(),
           {tiling_.product->operands[0].value->dtype, tiling_.product->operands[1].value->dtype}},
      fragments_(tiling_.depth * use_.row.element_bytes() / fragment_bytes),
      group_(std::move(group)),
      sums_(launch.builder, use_.row, tiling_.piece[0], tiling_.piece[1]) {}

/// Where the group's piece starts within the tile.
Expr MatrixTile::first_along(size_t side) const {
  const Expr group = launch_.thread / use_.row.threads;
  const int64_t across = tiling_.groups_along(1);
  return (side == 0 ? group / across % tiling_.groups_along(0) : group % across) *
         tiling_.piece[side];
}

void MatrixTile::multiply(const Expr& stage, const std::function<void()>& meanwhile) {
  std::array<StagedTile, 2> tiles;
  for (const size_t side : {0, 1}) {
    tiles[side] = {tiling_.tile(side), tiling_.product->operands[side].is_transposed,
                   side == 0 ? stage : launch_.builder.bind(stage + u32(tiling_.tile(0).bytes()))};
  }
  if (!use_.row.is_wgmma()) return multiply_by_warps(tiles, meanwhile);
  multiply_by_warpgroups(tiles);
  meanwhile();
}

void MatrixTile::multiply_by_warps(const std::array<StagedTile, 2>& tiles,
                                   const std::function<void()>& meanwhile) {
  for (int64_t step = 0; step < fragments_; ++step) {
    std::vector<Words> lefts;
    for (int64_t row = 0; row < tiling_.piece[0]; row += 16)
      lefts.push_back(load_fragment(launch_, tiles[0], true, first_along(0) + row, step));
    for (int64_t column = 0; column < tiling_.piece[1]; column += 16) {
      const Words right = load_fragment(launch_, tiles[1], false, first_along(1) + column, step);
      for (int64_t row = 0; row < tiling_.piece[0]; row += 16) {
        assembler_.multiply(use_, sums_.at(row, column, 8), lefts[row / 16],
                            std::span(right).first<2>());
        assembler_.multiply(use_, sums_.at(row, column + 8, 8), lefts[row / 16],
                            std::span(right).last<2>());
      }
    }
    if (step == 0) meanwhile();
  }
}

void MatrixTile::multiply_by_warpgroups(const std::array<StagedTile, 2>& tiles) {
  LoopBuilder& builder = launch_.builder;
  const Expr across = u32(tiling_.groups_along(1));
  const Expr first_row = builder.bind(group_ / across * u32(tiling_.piece[0]));
  const Expr first_column = builder.bind(group_ % across * u32(tiling_.piece[1]));
  assembler_.begin_products(sums_.all());
  for (int64_t step = 0; step < fragments_; ++step) {
    for (int64_t row = 0; row < tiling_.piece[0]; row += use_.row.rows()) {
      const Expr left = describe_fragment(builder, tiles[0], first_row, row, step);
      const Expr right = describe_fragment(builder, tiles[1], first_column, 0, step);
      assembler_.start_product(use_, sums_.at(row, 0, tiling_.piece[1]), {left, right},
                               {tiles[0].is_transposed, tiles[1].is_transposed});
    }
  }
  assembler_.commit_products();
}

void MatrixTile::await(int64_t pending) {
  if (use_.row.is_wgmma()) assembler_.await_products(pending, sums_.all());
}

void MatrixTile::store(const TilePosition& position, const std::string& parts) {
  const FusedNest& nest = *grid_.nest;
  const auto [row_axis, column_axis] = tiling_.product->sides;
  std::vector<Positions> batch;
  for (size_t axis = 0; axis < nest.parallel_axes; ++axis) {
    if (axis != row_axis && axis != column_axis)
      batch.push_back({nest.axes[axis].name, {position.corner[axis]}, {boolean(true)}});
  }
  const auto store_part = [&](Positions rows, Positions columns, std::vector<Expr> sums) {
    std::vector<Positions> axes = batch;
    axes.push_back(std::move(rows));
    axes.push_back(std::move(columns));
    for (Expr& sum : sums) sum = launch_.builder.snapshot(sum);
    store_results(grid_, launch_, std::move(axes), sums, parts, position.part);
  };
  sums_.for_each_part(
      launch_, {nest.axes[row_axis], nest.axes[column_axis]},
      {position.corner[row_axis] + first_along(0), position.corner[column_axis] + first_along(1)},
      store_part);
}

}  // namespace hone::gpu
