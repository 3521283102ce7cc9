#include "compiler/backends/cpu/instructions/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/math/arithmetic.h"
#include "runtime/target/cpu.h"

namespace hone {
namespace {

using Call = MatrixInstruction::Call;

Expr call_on(const Call& call, std::vector<Expr> arguments) {
  return intrinsic(std::string(call.intrinsic), call.sum->dtype, call.sum->lanes,
                   std::move(arguments));
}

/// The intrinsic takes the sums, then each operand as a vector of its elements.
Expr emit_directly(const Call& call) {
  return call_on(call, {call.sum, regroup(storage_type(call.types[0]), call.operands[0]),
                        regroup(storage_type(call.types[1]), call.operands[1])});
}

Expr emit_unsigned_first(const Call& call) {
  const size_t first = is_signed(call.types[0]) ? 1 : 0;
  return call_on(call, {call.sum, call.operands[first], call.operands[1 - first]});
}

/// `pmaddubsw` takes bytes, and adds two products in 16 bits. It cannot saturate if the unsigned
/// ones are small.
Expr emit_small_pairs(const Call& call) {
  const int lanes = call.sum->lanes;
  const Expr pairs =
      intrinsic(lanes == 16 ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw",
                DType::i16, 2 * lanes, {call.operands[1], call.operands[0]});
  return call.sum + call_on(call, {pairs, broadcast(integer_constant(DType::i16, 1), 2 * lanes)});
}

/// Widens the even bytes to 16 bits, then the odd ones.
Expr emit_in_pairs(const Call& call) {
  if (call.second_is_small && is_signed(call.types[0]) && call.sum->lanes >= 8)
    return emit_small_pairs(call);
  const auto widened = [&](size_t operand, bool is_odd) {
    const bool has_sign = is_signed(call.types[operand]);
    const Expr pairs = regroup(has_sign ? DType::i16 : DType::u16, call.operands[operand]);
    const auto constant = [&](int64_t value) {
      return broadcast(integer_constant(pairs->dtype, value), pairs->lanes);
    };
    if (is_odd) return binary(Op::shift_right, pairs, constant(8));
    if (!has_sign) return pairs & constant(0xff);
    return binary(Op::shift_right, binary(Op::shift_left, pairs, constant(8)), constant(8));
  };
  Expr sum = call.sum;
  for (const bool is_odd : {false, true})
    sum = sum + call_on(call, {widened(0, is_odd), widened(1, is_odd)});
  return sum;
}

/// The intrinsic takes just the operands.
Expr emit_and_add(const Call& call) {
  return call.sum + call_on(call, {call.operands[0], call.operands[1]});
}

/// The instruction takes the lower half of each of two full vectors.
Expr emit_from_halves(const Call& call) {
  const auto doubled = [](const Expr& half) {
    return shuffle_lanes(half, half, {0, 1, 2, 3, 0, 1, 2, 3});
  };
  return call_on(call, {call.sum, doubled(call.operands[1]), doubled(call.operands[0])});
}

using Layout = MatrixInstruction::Layout;
using Sums = MatrixInstruction::Sums;

std::vector<MatrixInstruction> x86_rows() {
  using enum DType;
  return {
      {.name = "vpdpbusd",
       .triple = x86_triple,
       .depth = 4,
       .sum_type = i32,
       .operand_types = {{u8, i8}, {i8, u8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{16, {"avx512vnni"}, "llvm.x86.avx512.vpdpbusd.512"},
                     {8, {"avxvnni"}, "llvm.x86.avx512.vpdpbusd.256"},
                     {8, {"avx512vnni", "avx512vl"}, "llvm.x86.avx512.vpdpbusd.256"},
                     {4, {"avxvnni"}, "llvm.x86.avx512.vpdpbusd.128"},
                     {4, {"avx512vnni", "avx512vl"}, "llvm.x86.avx512.vpdpbusd.128"}},
       .emit = emit_unsigned_first},

      {.name = "pmaddwd",
       .triple = x86_triple,
       .depth = 4,
       .sum_type = i32,
       .operand_types = {{u8, i8}, {i8, u8}, {i8, i8}, {u8, u8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{16, {"avx512bw"}, "llvm.x86.avx512.pmaddw.d.512"},
                     {8, {"avx2"}, "llvm.x86.avx2.pmadd.wd"},
                     {4, {}, "llvm.x86.sse2.pmadd.wd"}},
       // Two products and two sums, and two or three steps to widen, on twice the units.
       .cost = {.instructions = 2,
                .conversions = 1.25,
                .operand_registers = 2,
                .temporary_registers = 1},
       .emit = emit_in_pairs},

      {.name = "pmaddwd_i16",
       .triple = x86_triple,
       .depth = 2,
       .sum_type = i32,
       .operand_types = {{i16, i16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{16, {"avx512bw"}, "llvm.x86.avx512.pmaddw.d.512"},
                     {8, {"avx2"}, "llvm.x86.avx2.pmadd.wd"},
                     {4, {}, "llvm.x86.sse2.pmadd.wd"}},
       // A product and a sum, on twice the units. Only the sum waits for the one before.
       .cost = {.temporary_registers = 1, .latency = 0.5},
       .emit = emit_and_add},

      // It takes subnormal factors and sums for zero. On Intel's Xeons it makes half as many
      // products in a cycle as `f32` multiply-adds do, and on AMD's cores twice as many.
      {.name = "vdpbf16ps",
       .triple = x86_triple,
       .depth = 2,
       .sum_type = f32,
       .operand_types = {{bf16, bf16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{16, {"avx512bf16"}, "llvm.x86.avx512bf16.dpbf16ps.512"},
                     {8, {"avx512bf16", "avx512vl"}, "llvm.x86.avx512bf16.dpbf16ps.256"},
                     {4, {"avx512bf16", "avx512vl"}, "llvm.x86.avx512bf16.dpbf16ps.128"}},
       .cost = {.latency = 1.5},
       .fast_on = "znver",
       .emit = emit_directly},

      // A use with 16 rows and 16 times the depth takes 16 cycles.
      {.name = "amx_int8",
       .triple = x86_triple,
       .depth = 4,
       .sum_type = i32,
       .operand_types = {{u8, i8}, {i8, u8}, {i8, i8}, {u8, u8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .sums = Sums::tiles,
       .encodings = {{16, {"amx-tile", "amx-int8"}}},
       .cost = {.instructions = 0.125}},

      // It takes subnormal factors and sums for zero.
      {.name = "amx_bf16",
       .triple = x86_triple,
       .depth = 2,
       .sum_type = f32,
       .operand_types = {{bf16, bf16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .sums = Sums::tiles,
       .encodings = {{16, {"amx-tile", "amx-bf16"}}},
       .cost = {.instructions = 0.125}},
  };
}

std::vector<MatrixInstruction> arm_rows() {
  using enum DType;
  return {
      // The interleaved operand of a pair fills two registers, and its two rows are first joined.
      {.name = "smmla",
       .triple = arm_triple,
       .depth = 8,
       .sum_type = i32,
       .operand_types = {{i8, i8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .sums = Sums::pair,
       .encodings = {{4, {"i8mm"}, "llvm.aarch64.neon.smmla"}},
       .cost = {.conversions = 0.5, .operand_registers = 2},
       .emit = emit_directly},

      // This and the next take subnormal numbers for zero, and round their sums to odd.
      {.name = "bfmmla",
       .triple = arm_triple,
       .depth = 4,
       .sum_type = f32,
       .operand_types = {{bf16, bf16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .sums = Sums::pair,
       .encodings = {{4, {"bf16"}, "llvm.aarch64.neon.bfmmla"}},
       .cost = {.conversions = 0.5, .operand_registers = 2},
       .emit = emit_directly},

      {.name = "bfdot",
       .triple = arm_triple,
       .depth = 2,
       .sum_type = f32,
       .operand_types = {{bf16, bf16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{4, {"bf16"}, "llvm.aarch64.neon.bfdot.v4f32.v8bf16"}},
       .emit = emit_directly},

      // A multiply-add that widens its factors itself, and rounds as one of `f32` does.
      {.name = "fmlal",
       .triple = arm_triple,
       .depth = 1,
       .sum_type = f32,
       .operand_types = {{f16, f16}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{4, {"fullfp16", "fp16fml"}, "llvm.aarch64.neon.fmlal.v4f32.v8f16"}},
       .emit = emit_from_halves},

      {.name = "sdot",
       .triple = arm_triple,
       .depth = 4,
       .sum_type = i32,
       .operand_types = {{i8, i8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{4, {"dotprod"}, "llvm.aarch64.neon.sdot"}},
       .emit = emit_directly},

      {.name = "udot",
       .triple = arm_triple,
       .depth = 4,
       .sum_type = i32,
       .operand_types = {{u8, u8}},
       .layouts = {Layout::broadcast, Layout::interleaved},
       .encodings = {{4, {"dotprod"}, "llvm.aarch64.neon.udot"}},
       .emit = emit_directly},
  };
}

std::vector<MatrixInstruction> rows() {
  std::vector<MatrixInstruction> all = x86_rows();
  std::ranges::move(arm_rows(), std::back_inserter(all));
  return all;
}

}  // namespace

const MatrixInstruction::Encoding* MatrixInstruction::encoding_for(const Target& target,
                                                                   int lanes) const {
  const auto is_present = [&](std::string_view feature) { return target.has(feature); };
  const auto found = std::ranges::find_if(encodings, [&](const Encoding& encoding) {
    return encoding.lanes == lanes && std::ranges::all_of(encoding.features, is_present);
  });
  return found != encodings.end() && target.triple == triple ? &*found : nullptr;
}

bool MatrixInstruction::pays_on(const Target& target) const {
  return target.cpu.starts_with(fast_on) && std::ranges::any_of(encodings, [&](const auto& each) {
           return encoding_for(target, each.lanes) != nullptr;
         });
}

std::span<const MatrixInstruction> matrix_instructions() {
  static const std::vector<MatrixInstruction> table = rows();
  return table;
}

const MatrixInstruction* find_instruction(std::string_view name) {
  const std::span<const MatrixInstruction> table = matrix_instructions();
  const auto row = std::ranges::find(table, name, &MatrixInstruction::name);
  return row == table.end() ? nullptr : &*row;
}

bool is_implied(const MatrixInstruction& instruction) {
  // One more name here would change what stored schedules mean.
  constexpr std::array<std::string_view, 4> names{"vpdpbusd", "pmaddwd", "sdot", "udot"};
  return std::ranges::count(names, instruction.name) > 0;
}

DType quantized_activation_type(const Target& target) {
  // The type is part of the kernels that records are keyed by, so a new row must not change it.
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.triple != target.triple || !is_implied(row)) continue;
    for (const auto& [activations, weights] : row.operand_types) {
      if (weights == DType::i8) return activations;
    }
  }
  return DType::i8;
}

int byte_products_at_once(const Target& target) {
  return std::max(products_at_once(target, DType::u8), products_at_once(target, DType::i8));
}

int products_at_once(const Target& target, DType type) {
  int products = 1;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.operand_types[0][0] == type && row.pays_on(target))
      products = std::max(products, static_cast<int>(row.depth / row.cost.instructions));
  }
  return products;
}

std::optional<Expr> round_to_bf16(const Expr& value, const Target& target) {
  const int lanes = value->lanes;
  if (!target.has("avx512bf16") || (lanes != 16 && (lanes != 8 || !target.has("avx512vl"))))
    return std::nullopt;
  return intrinsic(fmt::format("llvm.x86.avx512bf16.cvtneps2bf16.{}", 32 * lanes), DType::u16,
                   lanes, {value});
}

}  // namespace hone
