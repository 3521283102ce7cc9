#include "compiler/backends/cpu/instructions/match.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

namespace hone {
namespace {

using Layout = MatrixInstruction::Layout;

/// Why a row does not fit, in the order of the checks.
enum class Misfit : uint8_t { types, vector_axis, encoding, layouts, packing, depth_axis };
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
                                        const Target& target, bool implied_only) {
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (implied_only ? !is_implied(row) : !target.cpu.starts_with(row.fast_on)) continue;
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
  }
  HONE_UNREACHABLE();
}

}  // namespace

std::optional<InstructionUse> best_instruction(const Product& product, const ProductTile& tile,
                                               const Target& target) {
  return first_fit(product, tile, target, false);
}

std::optional<InstructionUse> implied_instruction(const Product& product, const ProductTile& tile,
                                                  const Target& target) {
  return first_fit(product, tile, target, true);
}

InstructionUse named_instruction(std::string_view name, std::string_view stage,
                                 const Product& product, const ProductTile& tile,
                                 const Target& target) {
  const std::span<const MatrixInstruction> table = matrix_instructions();
  const auto row = std::ranges::find(table, name, &MatrixInstruction::name);
  if (row == table.end()) {
    std::vector<std::string_view> names;
    for (const MatrixInstruction& each : table) names.push_back(each.name);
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
    if (row.pays_on(target)) return row.depth;
    if (is_implied(row)) depth = row.depth;
  }
  return depth;
}

}  // namespace hone
