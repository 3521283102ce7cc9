#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/kernel/expr.h"
#include "runtime/target/target.h"

namespace hone {

/// A row of the table: an instruction that adds `depth` products to each lane of a vector of sums.
///
///     sum[lane] += a[lane, 0] * b[lane, 0] + ... + a[lane, depth - 1] * b[lane, depth - 1]
struct MatrixInstruction {
  /// Where an operand's elements lie, in memory and in its register alike.
  enum class Layout : uint8_t {
    broadcast,    ///< [depth]: every lane takes the same elements.
    interleaved,  ///< [lanes][depth]: each lane has its own. Only a packed copy lies so.
  };

  /// Where its sums are, and for how many rows of the result. The rows share the interleaved
  /// operand.
  enum class Sums : uint8_t {
    row,   ///< One vector.
    pair,  ///< Two vectors of four lanes, each with two columns of both rows.
    /// AMX's tile registers, each with up to 16 rows of one vector. One use takes up to 16 times
    /// `depth` terms, and reads its operands from memory.
    tiles,
  };

  /// One way to have the instruction.
  struct Encoding {
    int lanes;
    std::vector<std::string_view> features;  ///< The target needs them all.
    std::string_view intrinsic;              ///< LLVM's name. Tile registers need none.
  };

  /// Time is counted in instructions that issue as fast as a multiply-add.
  struct Cost {
    double instructions = 1;    ///< For each vector of sums.
    double conversions = 0;     ///< For each operand that is loaded.
    int operand_registers = 1;  ///< That a converted operand fills.
    int temporary_registers = 0;
    double latency = 1;  ///< From one sum to the next, as a multiple of a multiply-add's.
  };

  /// What an emitter is given. A lane of an operand is an unsigned integer of `depth` elements.
  struct Call {
    std::string_view intrinsic;
    Expr sum;
    std::array<Expr, 2> operands;
    std::array<DType, 2> types;    ///< Of the operands' elements.
    bool second_is_small = false;  ///< Its bytes are under 128.
  };

  std::string_view name;  ///< What a schedule calls it. Records store it, so it never changes.
  std::string_view triple;
  int depth;
  DType sum_type;
  std::vector<std::array<DType, 2>> operand_types;  ///< Each pair that it takes.
  std::array<Layout, 2> layouts;
  Sums sums = Sums::row;
  std::vector<Encoding> encodings;
  Cost cost;
  /// How the names begin of the only CPUs on which it beats plain multiply-adds. Elsewhere the
  /// space does not offer it, though a schedule may name it.
  std::string_view fast_on;
  Expr (*emit)(const Call&) = nullptr;  ///< The new sums of one vector, as loop IR.

  /// Null if the target has none with that many lanes.
  const Encoding* encoding_for(const Target& target, int lanes) const;

  /// Whether the target has some encoding, and gains by it.
  bool pays_on(const Target& target) const;
};

/// The most that a tile register holds, and the most of them that hold sums along one axis.
inline constexpr int64_t tile_register_rows = 16;
inline constexpr int64_t tile_register_blocks = 2;

/// Where several rows would serve, the earliest is the best.
std::span<const MatrixInstruction> matrix_instructions();

/// Null if there is none.
const MatrixInstruction* find_instruction(std::string_view name);

/// Whether a schedule that names no row gets this one if it fits.
bool is_implied(const MatrixInstruction& instruction);

/// How to store quantised activations, so that this architecture's best row takes them with `i8`
/// weights. Features play no part, so all of its CPUs get the same kernels.
DType quantized_activation_type(const Target& target);

/// How many products of two bytes take the time of one in `f32`.
int byte_products_at_once(const Target& target);

/// Likewise of two elements of this type.
int products_at_once(const Target& target, DType type);

/// A vector of `f32` as the bits of `bf16`s, if the target has an instruction for that. It rounds
/// to nearest, but gives zero for a subnormal number.
std::optional<Expr> round_to_bf16(const Expr& value, const Target& target);

}  // namespace hone
