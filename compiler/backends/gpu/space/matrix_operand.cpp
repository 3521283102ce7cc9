#include "compiler/backends/gpu/space/matrix_operand.h"

#include <algorithm>
#include <numeric>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/schedule/nest.h"

namespace hone::gpu {
namespace {

std::optional<Expr> narrowed(const Expr& value, DType dtype) {
  if (value->dtype == dtype) return value;
  if (is_float(value->dtype) != is_float(dtype) || byte_size(value->dtype) <= byte_size(dtype))
    return std::nullopt;
  if (value->op == Op::cast) {
    const bool wraps = is_integer(dtype) && is_signed(value[0]->dtype) && !is_signed(value->dtype);
    return wraps ? std::nullopt : narrowed(value[0], dtype);
  }
  if (value->op == Op::constant) {
    const Expr narrow = is_float(dtype) ? float_constant(dtype, value->real)
                                        : integer_constant(dtype, value->integer);
    if (narrow->real == value->real && narrow->integer == value->integer) return narrow;
  }
  if (value->op != Op::select) return std::nullopt;
  const std::optional<Expr> if_true = narrowed(value[1], dtype);
  const std::optional<Expr> if_false = narrowed(value[2], dtype);
  if (!if_true || !if_false) return std::nullopt;
  return select(value[0], *if_true, *if_false);
}

/// Only bytes are padded with anything but zero: a quantised tensor has a zero point.
std::optional<ChunkRead> as_read(const Expr& value) {
  if (value->op == Op::read) return ChunkRead{value, value[1]};
  if (value->op != Op::select || value[1]->op != Op::read || value[2]->op != Op::constant)
    return std::nullopt;
  const Expr& guard = value[1][1];
  if (guard != boolean(true) && guard != value[0]) return std::nullopt;
  if (byte_size(value->dtype) == 1)
    return ChunkRead{value[1], value[0], 0x01010101U * static_cast<uint8_t>(value[2]->integer)};
  if (value[2] == integer_constant(value->dtype, 0)) return ChunkRead{value[1], value[0]};
  return std::nullopt;
}

bool is_multiple(const Polynomial& sum, int64_t factor) {
  return sum.constant() % factor == 0 &&
         std::ranges::all_of(sum.terms(), [&](const Polynomial::Term& term) {
           return term.coefficient % factor == 0;
         });
}

/// Whether each aligned run of positions along the axis is one aligned chunk, under one condition.
bool reads_chunks(const ChunkRead& access, const std::vector<Axis>& axes, size_t axis) {
  const int64_t lanes = chunk_bytes / byte_size(access.read->dtype);
  const std::string& name = axes[axis].name;
  if (simplify(axes[axis].extent % lanes) != 0) return false;
  Ranges ranges = ranges_of(axes);
  if (ranges.contains(name)) ranges[name].high /= lanes;
  const auto at = [&](const Expr& expr, int64_t lane) {
    return simplify(substitute(expr, {{name, variable(name) * lanes + lane}}), ranges);
  };
  const Polynomial first(at(access.read[0], 0));
  const Expr condition = at(access.condition, 0);
  if (!is_multiple(first, lanes)) return false;
  for (int64_t lane = 1; lane < lanes; ++lane) {
    if (Polynomial(at(access.read[0], lane)) - first != Polynomial(lane) ||
        at(access.condition, lane) != condition)
      return false;
  }
  return true;
}

/// The copy engine takes an index that is `chunk + line * stride + plane * planes_apart`.
std::optional<BulkRead> bulk_read(const MatrixOperand& operand, const std::vector<Axis>& axes) {
  constexpr int64_t least_plane_bytes = 128;  // 2^31 such planes are more than a GPU holds.
  const Expr& read = operand.chunks->read;
  if (operand.chunks->condition != boolean(true) || !is_data_free(read[0])) return std::nullopt;
  const Axis& line = axes[operand.line_axis];
  const Axis& chunk = axes[operand.chunk_axis];
  const auto at = [&](int64_t position) {
    return Polynomial(simplify(substitute(read[0], {{line.name, position}, {chunk.name, 0}})));
  };
  const Polynomial start = at(0);
  const Polynomial stride = at(1) - start;
  const std::set<std::string> in_stride = variables_of(stride.to_expr());
  if (Polynomial(read[0]) !=
          start + stride * Polynomial(variable(line.name)) + Polynomial(variable(chunk.name)) ||
      stride == Polynomial() || bounds_of(stride.to_expr()).low < 0 ||
      std::ranges::any_of(axes, [&](const Axis& axis) { return in_stride.contains(axis.name); }))
    return std::nullopt;

  // The driver takes no extent or stride of 0, even for a tensor that is never read.
  const int64_t bytes = byte_size(read->dtype);
  const auto positive = [](const Expr& count, int64_t least) {
    return simplify(maximum(count, least));
  };
  BulkRead bulk{{.buffer = read->name,
                 .element_bytes = bytes,
                 .extents = {positive(chunk.extent, 1), positive(line.extent, 1)},
                 .strides = {positive(stride.to_expr() * bytes, chunk_bytes)}}};
  if (start == Polynomial()) return bulk;
  int64_t planes_apart = start.constant();
  for (const Polynomial::Term& term : start.terms())
    planes_apart = std::gcd(planes_apart, term.coefficient);
  planes_apart = std::abs(planes_apart);
  bulk.plane = simplify(start.to_expr() / planes_apart);
  // Every plane that is read exists, so the extent need only be past them all. A position is an
  // `i32`.
  const int64_t last = bounds_of(*bulk.plane, ranges_of(axes)).high;
  if (last >= INT32_MAX && planes_apart * bytes < least_plane_bytes) return std::nullopt;
  bulk.map.extents.emplace_back(std::min<int64_t>(last, INT32_MAX - 1) + 1);
  bulk.map.strides.emplace_back(planes_apart * bytes);
  return bulk;
}

}  // namespace

std::optional<Expr> as_operand(const Expr& factor, const MatrixInstruction& row) {
  for (const DType dtype : row.operand_types) {
    if (std::optional<Expr> operand = narrowed(factor, dtype)) return operand;
  }
  return std::nullopt;
}

MatrixOperand matrix_operand(const Expr& value, const MatrixInstruction& row,
                             const std::vector<Axis>& axes, size_t side, size_t depth,
                             AccessAnalysis& analysis) {
  MatrixOperand operand{
      .value = value, .chunks = as_read(value), .summary = summarize(value, analysis)};
  if (operand.chunks && !reads_chunks(*operand.chunks, axes, depth)) {
    operand.is_transposed = row.transposes() && reads_chunks(*operand.chunks, axes, side);
    if (!operand.is_transposed) operand.chunks.reset();
  }
  operand.line_axis = operand.is_transposed ? depth : side;
  operand.chunk_axis = operand.is_transposed ? side : depth;
  if (operand.chunks && row.is_wgmma()) operand.bulk = bulk_read(operand, axes);
  operand.gathers_across_lines = !operand.chunks && widest_stride(operand.summary, side) <
                                                        widest_stride(operand.summary, depth);
  return operand;
}

SwizzledTile MatrixOperand::tile(int64_t side, int64_t piece, int64_t depth) const {
  constexpr int64_t widest_panel = 128;
  const int64_t bytes = byte_size(value->dtype);
  if (is_transposed) return {depth, side * bytes, std::gcd(piece * bytes, widest_panel)};
  return {side, depth * bytes, std::gcd(depth * bytes, widest_panel)};
}

}  // namespace hone::gpu
