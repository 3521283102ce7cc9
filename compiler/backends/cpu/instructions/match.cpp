#include "compiler/backends/cpu/instructions/match.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

namespace hone {
namespace {

using Layout = MatrixInstruction::Layout;
using Sums = MatrixInstruction::Sums;

/// Why a row does not fit, in the order of the checks.
enum class Misfit : uint8_t {
  types,
  vector_axis,
  encoding,
  layouts,
  packing,
  depth_axis,
  row_axis,
  tiles
};
using Fit = std::variant<InstructionUse, Misfit>;

bool contains(uint64_t axes, size_t axis) { return (axes >> axis & 1) != 0; }

std::array<DType, 2> operand_types(const Product& product, bool is_swapped) {
  return {product.factors[is_swapped ? 1 : 0].type, product.factors[is_swapped ? 0 : 1].type};
}

bool takes_types(const MatrixInstruction& row, const Product& product, bool is_swapped) {
  return row.sum_type == product.sum_type &&
         std::ranges::count(row.operand_types, operand_types(product, is_swapped)) > 0;
}

/// The last unrolled, reduced axis along which each factor's elements lie side by side.
std::optional<size_t> depth_axis_of(const Product& product, const ProductTile& tile) {
  uint64_t axes = ~uint64_t{0};
  for (size_t i = 0; i < product.factors.size(); ++i)
    axes &= tile.is_packed[i] ? product.factors[i].axes : product.factors[i].contiguous_axes;
  for (size_t axis = tile.sizes.size(); axis-- > product.stored_axes;) {
    if (tile.sizes[axis] > 1 && contains(axes, axis)) return axis;
  }
  return std::nullopt;
}

/// The last unrolled, stored axis along which the interleaved factor stays the same.
std::optional<size_t> row_axis_of(const InstructionUse& use, const Product& product,
                                  const ProductTile& tile) {
  const uint64_t shared = product.factors[use.is_swapped ? 0 : 1].axes;
  for (size_t axis = product.stored_axes; axis-- > 0;) {
    if (tile.sizes[axis] > 1 && !contains(shared, axis)) return axis;
  }
  return std::nullopt;
}

bool fits_tile_registers(const InstructionUse& use, const Product& product,
                         const ProductTile& tile) {
  const size_t own = use.is_swapped ? 1 : 0;
  const int64_t terms = tile.sizes[use.depth_axis];
  for (size_t axis = 0; axis < tile.sizes.size(); ++axis) {
    const int64_t most = axis == use.row_axis      ? tile_register_blocks * tile_register_rows
                         : axis == use.vector_axis ? tile_register_blocks * tile.lanes
                         : axis == use.depth_axis  ? tile_register_rows * use.row->depth
                                                   : 1;
    if (tile.sizes[axis] > most) return false;
  }
  return !tile.is_packed[own] && contains(product.factors[own].even_axes, use.row_axis) &&
         terms % use.row->depth == 0 && product.extents[use.depth_axis].value_or(1) % terms == 0;
}

Fit fit_in_order(const MatrixInstruction& row, const Product& product, const ProductTile& tile,
                 const Target& target, bool is_swapped) {
  if (!takes_types(row, product, is_swapped)) return Misfit::types;
  if (!tile.vector_axis || *tile.vector_axis >= product.stored_axes) return Misfit::vector_axis;
  InstructionUse use{.row = &row,
                     .encoding = row.encoding_for(target, tile.lanes),
                     .vector_axis = *tile.vector_axis,
                     .types = operand_types(product, is_swapped),
                     .is_swapped = is_swapped};
  if (use.encoding == nullptr) return Misfit::encoding;
  bool is_packed = true;
  for (size_t i = 0; i < product.factors.size(); ++i) {
    const bool is_interleaved = use.layout_of(i) == Layout::interleaved;
    if (is_interleaved != contains(product.factors[i].axes, use.vector_axis))
      return Misfit::layouts;
    is_packed = is_packed && (tile.is_packed[i] || !is_interleaved);
  }
  if (!is_packed) return Misfit::packing;
  const std::optional<size_t> depth_axis = depth_axis_of(product, tile);
  if (!depth_axis) return Misfit::depth_axis;
  use.depth_axis = *depth_axis;
  if (row.sums == Sums::row) return use;
  const std::optional<size_t> row_axis = row_axis_of(use, product, tile);
  if (!row_axis) return Misfit::row_axis;
  use.row_axis = *row_axis;
  if (use.has_tiles() && !fits_tile_registers(use, product, tile)) return Misfit::tiles;
  return use;
}

/// Either factor may be the first operand. The misfit is that of the order which came nearer.
Fit fit(const MatrixInstruction& row, const Product& product, const ProductTile& tile,
        const Target& target) {
  Misfit nearest = Misfit::types;
  for (const bool is_swapped : {false, true}) {
    const Fit result = fit_in_order(row, product, tile, target, is_swapped);
    if (std::holds_alternative<InstructionUse>(result)) return result;
    nearest = std::max(nearest, std::get<Misfit>(result));
  }
  return nearest;
}

std::optional<InstructionUse> first_fit(const Product& product, const ProductTile& tile,
                                        const Target& target, const auto& is_wanted) {
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (!is_wanted(row)) continue;
    const Fit result = fit(row, product, tile, target);
    if (const auto* use = std::get_if<InstructionUse>(&result)) return *use;
  }
  return std::nullopt;
}

std::string explain_types(const MatrixInstruction& row, const Product& product) {
  std::vector<std::string> pairs;
  for (const auto& [first, second] : row.operand_types)
    pairs.push_back(fmt::format("{} * {}", to_string(first), to_string(second)));
  return fmt::format("it sums {} into {}, not {} * {} into {}", fmt::join(pairs, " or "),
                     to_string(row.sum_type), to_string(product.factors[0].type),
                     to_string(product.factors[1].type), to_string(product.sum_type));
}

std::string explain_encoding(const MatrixInstruction& row, int lanes, const Target& target) {
  if (target.triple != row.triple) return fmt::format("it needs {}", row.triple);
  std::vector<std::string> needs;
  std::vector<int> widths;
  for (const MatrixInstruction::Encoding& encoding : row.encodings) {
    if (encoding.lanes == lanes)
      needs.push_back(fmt::to_string(fmt::join(encoding.features, " and ")));
    if (std::ranges::count(widths, encoding.lanes) == 0) widths.push_back(encoding.lanes);
  }
  if (needs.empty())
    return fmt::format("it has {} lanes, not {}", fmt::join(widths, " or "), lanes);
  return fmt::format("with {} lanes it needs {}", lanes, fmt::join(needs, ", or "));
}

std::string explain(Misfit misfit, const MatrixInstruction& row, const Product& product,
                    const ProductTile& tile, const Target& target) {
  switch (misfit) {
    case Misfit::types:
      return explain_types(row, product);
    case Misfit::vector_axis:
      return "it needs a vector axis that is not reduced";
    case Misfit::encoding:
      return explain_encoding(row, tile.lanes, target);
    case Misfit::layouts:
      return fmt::format("exactly {} of the factors must vary along the vector axis",
                         std::ranges::count(row.layouts, Layout::interleaved));
    case Misfit::packing:
      return "a factor that varies along the vector axis must be packed";
    case Misfit::depth_axis:
      return "the register tile must span a reduced axis along which each factor is packed or "
             "contiguous";
    case Misfit::row_axis:
      return "the register tile must span rows that share the factor along the vector axis";
    case Misfit::tiles:
      return fmt::format(
          "the register tile may span only {} rows, {} vectors and {} terms; those terms must be a "
          "multiple of {} and divide a constant extent; and the rows must be evenly spaced and not "
          "packed",
          tile_register_blocks * tile_register_rows, tile_register_blocks,
          tile_register_rows * row.depth, row.depth);
  }
  HONE_UNREACHABLE();
}

}  // namespace

std::optional<InstructionUse> best_instruction(const Product& product, const ProductTile& tile,
                                               const Target& target) {
  return first_fit(product, tile, target, [&](const MatrixInstruction& row) {
    return row.sums != Sums::tiles && target.cpu.starts_with(row.fast_on);
  });
}

std::optional<InstructionUse> tile_instruction(const Product& product, const ProductTile& tile,
                                               const Target& target) {
  return first_fit(product, tile, target,
                   [](const MatrixInstruction& row) { return row.sums == Sums::tiles; });
}

std::optional<InstructionUse> implied_instruction(const Product& product, const ProductTile& tile,
                                                  const Target& target) {
  return first_fit(product, tile, target, is_implied);
}

InstructionUse named_instruction(std::string_view name, std::string_view stage,
                                 const Product& product, const ProductTile& tile,
                                 const Target& target) {
  const MatrixInstruction* row = find_instruction(name);
  if (row == nullptr) {
    std::vector<std::string_view> names;
    for (const MatrixInstruction& each : matrix_instructions()) names.push_back(each.name);
    throw IllegalSchedule("there is no instruction `{}`; choose from {}", name,
                          fmt::join(names, ", "));
  }
  const Fit result = fit(*row, product, tile, target);
  if (const auto* use = std::get_if<InstructionUse>(&result)) return *use;
  throw IllegalSchedule("`{}` cannot use `{}`: {}", stage, name,
                        explain(std::get<Misfit>(result), *row, product, tile, target));
}

int instruction_depth(const Product& product, const Target& target) {
  int depth = 1;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (!takes_types(row, product, false) && !takes_types(row, product, true)) continue;
    if (row.sums != Sums::tiles && row.pays_on(target)) return row.depth;
    if (is_implied(row)) depth = row.depth;
  }
  return depth;
}

}  // namespace hone
