#include "compiler/backends/cpu/lower/tile_registers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "compiler/backends/cpu/lower/tile_evaluator.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/product.h"

namespace hone {
namespace {

// Of the eight registers, four hold sums, two the rows' factors, and two the vectors'.
int64_t sum_register(int64_t block, int64_t vector) {
  return block * tile_register_blocks + vector;
}
int64_t row_register(int64_t block) { return 4 + block; }
int64_t vector_register(int64_t vector) { return 6 + vector; }

constexpr int64_t row_bytes = 64;
constexpr int row_words = 16;
constexpr int64_t register_words = tile_register_rows * row_words;

/// What `ldtilecfg` reads, and after it one word that stands for the shape that is loaded.
const char* const settings = "tile_settings.";
constexpr int64_t loaded_shape = row_words;

std::string sums_buffer(DType type) { return fmt::format("tile_sums.{}", to_string(type)); }

std::string mnemonic(const std::array<DType, 2>& types) {
  const auto sign = [](DType type) { return is_signed(type) ? 's' : 'u'; };
  return is_float(types[0]) ? "tdpbf16ps"
                            : fmt::format("tdpb{}{}d", sign(types[0]), sign(types[1]));
}

void run(LoopBuilder& builder, std::string text, std::vector<Expr> operands = {}) {
  builder.add({Assembly{.text = std::move(text), .operands = std::move(operands)}});
}

void set_word(LoopBuilder& builder, int64_t index, int64_t value) {
  builder.add({Write{settings, index, integer_constant(DType::u32, value)}});
}

}  // namespace

TileRegisters::TileRegisters(const InstructionUse& use, const Tile& tile, int64_t terms,
                             LoopBuilder& builder)
    : use_(use),
      builder_(builder),
      rows_(tile.size[use.row_axis]),
      blocks_(ceil_div(rows_, tile_register_rows)),
      vectors_(ceil_div(tile.size[use.vector_axis], row_words)) {
  // Loading a shape takes about 200 cycles, and most tiles have that of the one before.
  const int64_t runs = terms / use.row->depth;
  const int64_t shape = (runs << 16) + (vectors_ << 8) + rows_;
  const Expr loaded = builder.new_register(read(settings, DType::u32, 1, loaded_shape));
  builder.branch(~equal(builder.snapshot(loaded), integer_constant(DType::u32, shape)), [&] {
    configure(runs);
    set_word(builder, loaded_shape, shape);
  });
  for_each_sum([&](int64_t block, int64_t vector) {
    run(builder, fmt::format("tilezero %tmm{}", sum_register(block, vector)));
  });
}

/// Byte 0 is the palette. Each register has two bytes for its width from byte 16 on, and one for
/// its rows from byte 48 on.
void TileRegisters::configure(int64_t runs) const {
  std::array<int64_t, row_words> words{1};
  const auto describe = [&](int64_t number, int64_t rows, int64_t bytes) {
    words.at(4 + number / 2) |= bytes << number % 2 * 16;
    words.at(12 + number / 4) |= rows << number % 4 * 8;
  };
  for_each_sum([&](int64_t block, int64_t vector) {
    describe(sum_register(block, vector), rows_in(block), row_bytes);
    describe(row_register(block), rows_in(block), runs * byte_size(DType::u32));
    describe(vector_register(vector), runs, row_bytes);
  });
  for (int64_t i = 0; i < row_words; ++i) set_word(builder_, i, words.at(i));
  run(builder_, "ldtilecfg ($0)", {global_address(settings, DType::u32, 0)});
}

void TileRegisters::add_products(const Expr& term, const Tile& tile) const {
  TileEvaluator evaluator(tile, builder_);
  const TilePoint origin = tile.points({}).front();
  // The register's first row is `offset` along `axis`, and each is `step` along `across` from the
  // one before.
  const auto load = [&](int64_t number, size_t factor, size_t axis, int64_t offset, size_t across,
                        int64_t step) {
    TilePoint first = origin;
    first.offsets[axis] = offset;
    TilePoint second = first;
    second.offsets[across] += step;
    const auto run_at = [&](const TilePoint& point) {
      const std::optional<Expr> found =
          evaluator.runs(unconverted_factor(term, factor), point, use_.depth_axis, use_.row->depth);
      if (found && (*found)[1].as_integer() == 1) return *found;
      throw IllegalSchedule("`{}` cannot read a tile that starts within a packed block",
                            use_.row->name);
    };
    const Expr start = run_at(first);
    const Expr stride = builder_.simplify((run_at(second)[0] - start[0]) * byte_size(start->dtype));
    run(builder_, fmt::format("tileloadd ($0,$1,1), %tmm{}", number),
        {global_address(start->name, start->dtype, start[0]), stride});
  };
  const size_t own = use_.is_swapped ? 1 : 0;
  for_each_sum([&](int64_t block, int64_t vector) {
    if (vector == 0)
      load(row_register(block), own, use_.row_axis, block * tile_register_rows, use_.row_axis, 1);
    if (block == 0) {
      load(vector_register(vector), 1 - own, use_.vector_axis, vector * row_words, use_.depth_axis,
           use_.row->depth);
    }
    run(builder_,
        fmt::format("{} %tmm{}, %tmm{}, %tmm{}", mnemonic(use_.types), vector_register(vector),
                    row_register(block), sum_register(block, vector)));
  });
}

void TileRegisters::store() const {
  const DType type = use_.row->sum_type;
  for_each_sum([&](int64_t block, int64_t vector) {
    const int64_t number = sum_register(block, vector);
    run(builder_, fmt::format("tilestored %tmm{}, ($0,$1,1)", number),
        {global_address(sums_buffer(type), type, number * register_words), row_bytes});
  });
}

Expr TileRegisters::sums_at(const TilePoint& point) const {
  const int64_t row = point.offsets[use_.row_axis];
  const int64_t number =
      sum_register(row / tile_register_rows, point.offsets[use_.vector_axis] / row_words);
  const DType type = use_.row->sum_type;
  return read(sums_buffer(type), type, row_words,
              number * register_words + row % tile_register_rows * row_words);
}

int64_t TileRegisters::rows_in(int64_t block) const {
  return std::min(tile_register_rows, rows_ - block * tile_register_rows);
}

void TileRegisters::for_each_sum(const std::function<void(int64_t, int64_t)>& visit) const {
  for (int64_t block = 0; block < blocks_; ++block) {
    for (int64_t vector = 0; vector < vectors_; ++vector) visit(block, vector);
  }
}

std::vector<Buffer> tile_register_buffers() {
  constexpr int64_t sums = tile_register_blocks * tile_register_blocks * register_words;
  return {{settings, Buffer::Scope::thread, DType::u32, loaded_shape + 1},
          {sums_buffer(DType::i32), Buffer::Scope::thread, DType::i32, sums},
          {sums_buffer(DType::f32), Buffer::Scope::thread, DType::f32, sums}};
}

void with_tile_registers(LoopBuilder& builder, const std::function<void()>& emit_task) {
  set_word(builder, loaded_shape, 0);
  emit_task();
  run(builder, "tilerelease");
}

}  // namespace hone
