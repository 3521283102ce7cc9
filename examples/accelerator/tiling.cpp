#include "tiling.h"

#include <algorithm>

namespace npu {
namespace {

/// A part of an axis.
struct Span {
  int32_t first;
  int32_t count;
};

std::vector<Span> cut(int32_t extent, int32_t size) {
  std::vector<Span> spans;
  for (int32_t first = 0; first < extent; first += size)
    spans.push_back({first, std::min(size, extent - first)});
  return spans;
}

struct Tile {
  int32_t image;
  Span rows;
  Span columns;
  Span blocks;

  int32_t pixels() const { return rows.count * columns.count; }
};

/// The entries that one slot takes in each scratchpad.
struct Slot {
  Slot(const Convolution& convolution, const Tiling& tiling)
      : inputs(int64_t{convolution.rows.inputs_for(tiling.rows)} *
               convolution.columns.inputs_for(tiling.columns) * tiling.in_blocks),
        weights(int64_t{tiling.out_blocks} * tiling.in_blocks * convolution.rows.taps *
                convolution.columns.taps),
        sums(int64_t{tiling.rows} * tiling.columns * tiling.out_blocks) {}

  int64_t inputs;
  int64_t weights;
  int64_t sums;
};

class Generator {
 public:
  Generator(const Convolution& convolution, const Tiling& tiling)
      : convolution_(convolution), tiling_(tiling), slot_(convolution, tiling) {}

  void add_tile(const Tile& tile) {
    const auto sums = static_cast<int32_t>(tiles_ % tiling_.sum_slots * slot_.sums);
    program_.push_back({Clear{sums, tile.pixels() * tile.blocks.count},
                        tiles_ >= tiling_.sum_slots ? waits_for_next : 0});
    for (const Span& channels : cut(blocks_of(convolution_.in_channels), tiling_.in_blocks))
      add_step(tile, channels, sums);
    program_.back().tokens |= signals_next;
    finish(tile, sums);
    ++tiles_;
  }

  Program take() { return std::move(program_); }

 private:
  void add_step(const Tile& tile, const Span& blocks, int32_t sums) {
    const Window& rows = convolution_.rows;
    const Window& columns = convolution_.columns;
    const int64_t slot = steps_ % tiling_.load_slots;
    const auto inputs = static_cast<int32_t>(slot * slot_.inputs);
    const auto weights = static_cast<int32_t>(slot * slot_.weights);
    const int32_t taps = rows.taps * columns.taps;
    const int32_t stride = blocks_of(convolution_.in_channels) * taps * lanes * lanes;
    program_.push_back(
        {Dma{.pad = Pad::weights,
             .address = weights,
             .pitch = blocks.count * taps,
             .buffer = weight_buffer,
             .offset = tile.blocks.first * stride + blocks.first * taps * lanes * lanes,
             .stride = stride,
             .rows = tile.blocks.count,
             .columns = blocks.count * taps * lanes * lanes},
         steps_ >= tiling_.load_slots ? waits_for_next : 0});
    load_inputs(tile, blocks, inputs);
    program_.back().tokens |= signals_next;

    const int32_t pixel = blocks.count;
    const int32_t row = columns.inputs_for(tile.columns.count) * pixel;
    const Product product{
        .start = {inputs, weights, sums},
        .loops = {{{tile.rows.count,
                    {rows.stride * row, 0, tile.columns.count * tile.blocks.count}},
                   {tile.columns.count, {columns.stride * pixel, 0, tile.blocks.count}},
                   {tile.blocks.count, {0, blocks.count * taps, 1}},
                   {blocks.count, {1, taps, 0}},
                   {rows.taps, {rows.dilation * row, columns.taps, 0}},
                   {columns.taps, {columns.dilation * pixel, 1, 0}}}},
        .has_signed_inputs = convolution_.input.element == Element::i8 ? 1 : 0};
    program_.push_back({product, waits_for_previous | signals_previous});
    ++steps_;
  }

  /// Lanes past the last channel keep what they had, and meet weights of zero.
  void load_inputs(const Tile& tile, const Span& blocks, int32_t address) {
    const Window& rows = convolution_.rows;
    const Window& columns = convolution_.columns;
    const int32_t channels = convolution_.in_channels;
    const int32_t width = columns.inputs_for(tile.columns.count);
    const int32_t left = columns.start + tile.columns.first * columns.stride;
    const int32_t before = std::clamp(-left, 0, width);
    for (int32_t i = 0; i < rows.inputs_for(tile.rows.count); ++i) {
      const int32_t y = rows.start + tile.rows.first * rows.stride + i;
      const int32_t inside =
          y < 0 || y >= rows.inputs ? 0 : std::clamp(columns.inputs - left, before, width) - before;
      const int32_t pixel = (tile.image * rows.inputs + y) * columns.inputs + left + before;
      program_.push_back({Dma{.pad = Pad::inputs,
                              .address = address + i * width * blocks.count,
                              .pitch = blocks.count,
                              .buffer = input_buffer,
                              .offset = inside > 0 ? pixel * channels + blocks.first * lanes : 0,
                              .stride = channels,
                              .rows = inside,
                              .columns = channels_in(blocks, channels),
                              .before = before,
                              .after = width - before - inside,
                              .fill = convolution_.padding_byte}});
    }
  }

  static int32_t channels_in(const Span& blocks, int32_t channels) {
    return std::min(blocks.count * lanes, channels - blocks.first * lanes);
  }

  /// Only the store queue uses the residuals and the parameters, so they need no tokens.
  void finish(const Tile& tile, int32_t sums) {
    std::vector<int32_t> tiles{sums};
    std::vector<int32_t> parameters;
    auto address = static_cast<int32_t>(tiling_.sum_slots * slot_.sums);
    int32_t buffer = first_residual_buffer;
    for (const Operand& residual : convolution_.residuals) {
      tiles.push_back(address);
      move_tile(tile, {.address = address, .buffer = buffer++, .element = residual.element});
      address += static_cast<int32_t>(slot_.sums);
    }
    for (size_t i = 0; i < convolution_.parameters.size(); ++i, address += tile.blocks.count) {
      parameters.push_back(address);
      program_.push_back({Dma{.pad = Pad::sums,
                              .address = address,
                              .pitch = tile.blocks.count,
                              .buffer = buffer++,
                              .element = Element::word,
                              .offset = tile.blocks.first * lanes,
                              .rows = 1,
                              .columns = channels_in(tile.blocks, convolution_.out_channels)}});
    }
    Vector vector{sums, tile.pixels(), tile.blocks.count};
    for (Vector::Step step : convolution_.steps) {
      if (step.op == Vector::Op::read_tile) step.a = tiles.at(step.a);
      if (step.op == Vector::Op::read_block) step.a = parameters.at(step.a);
      vector.steps.at(vector.step_count++) = step;
    }
    program_.push_back({vector, waits_for_previous});
    move_tile(tile, {.address = sums,
                     .is_store = 1,
                     .buffer = output_buffer,
                     .element = convolution_.output.element});
    program_.back().tokens |= signals_previous;
  }

  void move_tile(const Tile& tile, Dma dma) {
    dma.pad = Pad::sums;
    dma.pitch = tile.blocks.count;
    dma.stride = convolution_.out_channels;
    dma.rows = tile.columns.count;
    dma.columns = channels_in(tile.blocks, dma.stride);
    for (int32_t i = 0; i < tile.rows.count; ++i, dma.address += dma.rows * dma.pitch) {
      const int32_t y = tile.image * convolution_.rows.outputs + tile.rows.first + i;
      const int32_t pixel = y * convolution_.columns.outputs + tile.columns.first;
      dma.offset = pixel * dma.stride + tile.blocks.first * lanes;
      program_.push_back({dma});
    }
  }

  const Convolution& convolution_;
  Tiling tiling_;
  Slot slot_;
  Program program_;
  int64_t tiles_ = 0;
  int64_t steps_ = 0;
};

}  // namespace

bool fits(const Convolution& convolution, const Tiling& tiling) {
  const Slot slot(convolution, tiling);
  const int64_t sums = slot.sums * (tiling.sum_slots + std::ssize(convolution.residuals)) +
                       tiling.out_blocks * std::ssize(convolution.parameters);
  return slot.inputs * tiling.load_slots <= entries_of(Pad::inputs) &&
         slot.weights * tiling.load_slots <= entries_of(Pad::weights) &&
         sums <= entries_of(Pad::sums);
}

double estimate_cycles(const Convolution& convolution, const Tiling& tiling) {
  const auto parts = [](int32_t extent, int32_t size) {
    return static_cast<double>(extent) / size;
  };
  const Slot slot(convolution, tiling);
  const double tiles = convolution.batch * parts(convolution.rows.outputs, tiling.rows) *
                       parts(convolution.columns.outputs, tiling.columns) *
                       parts(blocks_of(convolution.out_channels), tiling.out_blocks);
  const double steps = tiles * parts(blocks_of(convolution.in_channels), tiling.in_blocks);
  constexpr int64_t cycles_for_bytes = lanes / dma_bytes_per_cycle;  // One for each lane.
  const int64_t tensors = 1 + std::ssize(convolution.residuals);
  const auto load =
      static_cast<double>((slot.inputs + slot.weights * lanes) * cycles_for_bytes +
                          int64_t{convolution.rows.inputs_for(tiling.rows) + 1} * dma_start_cycles);
  const auto multiply = static_cast<double>(slot.weights * tiling.rows * tiling.columns);
  const auto store = static_cast<double>(
      slot.sums * (std::ssize(convolution.steps) + tensors * cycles_for_bytes) +
      (tensors * tiling.rows + std::ssize(convolution.parameters)) * dma_start_cycles);
  const double summing =
      tiling.load_slots > 1 ? steps * std::max(load, multiply) + load : steps * (load + multiply);
  return tiling.sum_slots > 1 ? std::max(summing, tiles * store) + store : summing + tiles * store;
}

Program generate(const Convolution& convolution, const Tiling& tiling) {
  Generator generator(convolution, tiling);
  for (int32_t image = 0; image < convolution.batch; ++image) {
    for (const Span& rows : cut(convolution.rows.outputs, tiling.rows)) {
      for (const Span& columns : cut(convolution.columns.outputs, tiling.columns)) {
        for (const Span& blocks : cut(blocks_of(convolution.out_channels), tiling.out_blocks))
          generator.add_tile({image, rows, columns, blocks});
      }
    }
  }
  return generator.take();
}

}  // namespace npu
