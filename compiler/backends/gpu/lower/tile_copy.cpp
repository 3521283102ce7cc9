#include "compiler/backends/gpu/lower/tile_copy.h"

#include <utility>

#include "compiler/kernel/vector_expr.h"
#include "compiler/schedule/nest.h"

namespace hone::gpu {
namespace {

DType unsigned_like(DType dtype) {
  return byte_size(dtype) == 1 ? DType::u8 : byte_size(dtype) == 2 ? DType::u16 : DType::u32;
}

/// The bits of `value`. A 16-bit float that is only moved does not pass through `f32`.
Expr bits_of(const Expr& value) {
  if (value->op == Op::select) return select(value[0], bits_of(value[1]), bits_of(value[2]));
  if (value->op == Op::read && is_half(value->dtype))
    return read(value->name, DType::u16, 1, value[0], {value[1]});
  return bitcast(unsigned_like(value->dtype), value);
}

}  // namespace

Expr chunk_address(LoopBuilder& builder, const SwizzledTile& tile, const Expr& start,
                   const Expr& line, const Expr& chunk) {
  const auto word = [&](const Expr& index) {
    return builder.bind(cast(DType::u32, builder.simplify(index)));
  };
  // The bits of an address from 7 on are XORed into those from 4 on.
  const int64_t chunks = tile.panel_bytes / chunk_bytes;
  const Expr swizzled = binary(Op::bit_xor, word(chunk % chunks * chunk_bytes),
                               word(line / (8 / chunks) % chunks * chunk_bytes));
  const Polynomial plain(
      builder.simplify(chunk / chunks * tile.panel_stride() + line * tile.panel_bytes));
  const Expr offset = builder.bind(word(plain.without_constant().to_expr()) + swizzled);
  return builder.bind(start + offset) + u32(plain.constant());
}

Expr advance_stage(LoopBuilder& builder, const Expr& cursor, const Expr& ring, int64_t stages,
                   int64_t stage_bytes) {
  Expr stage = builder.snapshot(cursor);
  const Expr last = ring + u32((stages - 1) * stage_bytes);
  builder.add({Assign{cursor, select(equal(stage, last), ring, stage + u32(stage_bytes))}});
  return stage;
}

TileCopy::TileCopy(const MatrixOperand& operand, const SwizzledTile& tile,
                   const std::vector<Axis>& axes, const Gpu& gpu, Launching& launch)
    : operand_(operand),
      tile_(tile),
      axes_(axes),
      launch_(launch),
      builder_(launch.builder),
      assembler_(builder_),
      lanes_(chunk_bytes / byte_size(operand.value->dtype)),
      is_asynchronous_(operand.is_copied_asynchronously(gpu)) {}

void TileCopy::start(const std::vector<Expr>& corner, const Expr& to) {
  // A guard on each chunk keeps the caller's loop free of branches, but gathering costs too much
  // to do in vain.
  const size_t depth = operand_.depth_axis();
  builder_.branch(operand_.chunks ? boolean(true) : less(corner[depth], axes_[depth].extent),
                  [&] { start_chunks(corner, to); });
}

void TileCopy::start_chunks(const std::vector<Expr>& corner, const Expr& to) {
  const int64_t in_line = tile_.line_bytes / chunk_bytes;
  for (int64_t first = 0; first < tile_.chunks(); first += launch_.threads) {
    const Expr number = builder_.simplify(minimum(launch_.thread + first, tile_.chunks() - 1));
    const Expr line = operand_.gathers_across_lines ? number % tile_.lines : number / in_line;
    const Expr chunk = operand_.gathers_across_lines ? number / tile_.lines : number % in_line;
    const Chunk target{chunk_address(builder_, tile_, to, line, chunk),
                       builder_.simplify(less(launch_.thread + first, tile_.chunks()))};
    Evaluator evaluator(launch_, positions(corner, line, chunk));
    operand_.chunks ? read_chunk(evaluator, target) : gather_chunk(evaluator, target);
  }
}

void TileCopy::finish() {
  for (const Chunk& chunk : std::exchange(loaded_, {}))
    assembler_.store_shared(chunk.address, chunk.words, chunk.is_own);
}

/// The reduced axis comes last. A chunk that is read whole has only its first point.
std::vector<Positions> TileCopy::positions(const std::vector<Expr>& corner, const Expr& line,
                                           const Expr& chunk) const {
  const auto along = [&](size_t axis) {
    const bool has_run = axis == operand_.chunk_axis;
    const Expr first = corner[axis] + (has_run                      ? chunk * lanes_
                                       : axis == operand_.line_axis ? line
                                                                    : 0);
    Positions found{axes_[axis].name};
    if (!has_run && axis != operand_.line_axis)
      return Positions{found.axis, {first}, {boolean(true)}};
    add_run(found, first, has_run ? lanes_ : 1, axes_[axis].extent, builder_);
    if (!operand_.chunks) return found;
    found.indices.resize(1);
    found.exist.resize(1);
    if (axis != operand_.depth_axis()) return found;
    // With no tail, a tile exists whole or not at all.
    const int64_t depth = has_run ? tile_.line_bytes / chunk_bytes * lanes_ : tile_.lines;
    if (simplify(axes_[axis].extent % depth) == 0)
      found.exist[0] = builder_.simplify(less(corner[axis], axes_[axis].extent));
    // Nothing is read past the end of the reduction, so there it need not move back.
    if (is_data_free(operand_.chunks->read[0]) && is_data_free(operand_.chunks->condition))
      found.indices[0] = builder_.simplify(first);
    return found;
  };
  std::vector<Positions> all;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axis != operand_.depth_axis()) all.push_back(along(axis));
  }
  all.push_back(along(operand_.depth_axis()));
  return all;
}

void TileCopy::read_chunk(Evaluator& evaluator, Chunk chunk) {
  const auto& [access, condition, fill] = *operand_.chunks;
  const Polynomial index(evaluator.locate(access)[0].index);
  const Expr base = global_address(access->name, access->dtype,
                                   builder_.bind_sum_and_quotients(index.without_constant()));
  const Expr from = builder_.bind(base) +
                    integer_constant(DType::u64, index.constant() * byte_size(access->dtype));
  const auto both = [&](const Expr& a, const Expr& b) {
    return builder_.bind(builder_.simplify(a & b));
  };
  const Expr exists = evaluator.exist(axes_.size() - 1)[0];
  const Expr is_inside = evaluator.values(condition)[0];
  const Expr reads = both(exists, is_inside);
  if (!is_asynchronous_) {
    chunk.words =
        assembler_.load(from, reads, fill == 0 ? u32(0) : select(exists, u32(fill), u32(0)));
    loaded_.push_back(std::move(chunk));
    return;
  }
  const Expr is_filled = fill == 0 ? boolean(false) : both(exists, ~is_inside);
  assembler_.copy_async(chunk.address, from, reads, both(chunk.is_own, ~is_filled));
  assembler_.store_shared(chunk.address, {u32(fill), u32(fill), u32(fill), u32(fill)},
                          both(chunk.is_own, is_filled));
}

void TileCopy::gather_chunk(Evaluator& evaluator, Chunk chunk) {
  const std::vector<Expr> bits = evaluator.values(bits_of(operand_.value));
  const std::vector<Expr> exist = evaluator.exist(axes_.size() - 1);
  const size_t in_word = bits.size() / chunk.words.size();
  for (size_t i = 0; i < bits.size(); ++i) {
    Expr part = cast(DType::u32, bits[i]);
    if (exist[i] != boolean(true)) part = select(builder_.bind(exist[i]), part, u32(0));
    Expr& word = chunk.words[i / in_word];
    const auto shift = static_cast<int64_t>(i % in_word * 32 / in_word);
    word = builder_.bind(shift == 0 ? part : word | binary(Op::shift_left, part, u32(shift)));
  }
  assembler_.store_shared(chunk.address, chunk.words, chunk.is_own);
}

}  // namespace hone::gpu
