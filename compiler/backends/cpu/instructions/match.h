#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "compiler/backends/cpu/instructions/use.h"
#include "compiler/schedule/product.h"

namespace hone {

/// What a schedule decides that bears on which rows can compute a product.
struct ProductTile {
  std::span<const int64_t> sizes;  ///< Of the register tile, on each axis.
  std::optional<size_t> vector_axis;
  int lanes = 1;
  std::array<bool, 2> is_packed{};  ///< For each factor.
};

/// The first row that fits and pays, which is the one that the space uses. Tile registers are left
/// to `tile_instruction`, since they suit only register tiles that are made for them.
std::optional<InstructionUse> best_instruction(const Product& product, const ProductTile& tile,
                                               const Target& target);

/// The target's row with tile registers, if it has one that fits.
std::optional<InstructionUse> tile_instruction(const Product& product, const ProductTile& tile,
                                               const Target& target);

/// What a schedule means by naming no row: the first implied one that fits.
std::optional<InstructionUse> implied_instruction(const Product& product, const ProductTile& tile,
                                                  const Target& target);

/// Throws `IllegalSchedule`, with the reason, if the row does not fit. `stage` is for the message.
InstructionUse named_instruction(std::string_view name, std::string_view stage,
                                 const Product& product, const ProductTile& tile,
                                 const Target& target);

/// The depth of the target's first row of vectors for the product's types. Failing that, it is that
/// of any implied row for them, so that CPUs with and without the row have like spaces. Else it
/// is 1.
int instruction_depth(const Product& product, const Target& target);

}  // namespace hone
