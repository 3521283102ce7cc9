#include "simulator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace npu {
namespace {

using Words = std::array<uint32_t, lanes>;

uint32_t saturate(float value, float low, float high) {
  return std::isnan(value) ? 0 : static_cast<int32_t>(std::clamp(value, low, high));
}

uint32_t compute(Vector::Op op, uint32_t a, uint32_t b, uint32_t c) {
  using enum Vector::Op;
  const auto [x, y, z] = std::bit_cast<std::array<float, 3>>(std::array{a, b, c});
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  switch (op) {
    case to_float:
      return bits(static_cast<float>(static_cast<int32_t>(a)));
    case to_u8:
      return saturate(x, 0, 255);
    case to_i8:
      return saturate(x, -128, 127);
    case add_integers:
      return a + b;
    case subtract_integers:
      return a - b;
    case multiply_integers:
      return a * b;
    case add:
      return bits(x + y);
    case subtract:
      return bits(x - y);
    case multiply:
      return bits(x * y);
    case multiply_add:
      return bits(std::fma(x, y, z));
    case divide:
      return bits(x / y);
    case minimum:
      return x < y || std::isnan(x) ? a : b;
    case maximum:
      return x > y || std::isnan(x) ? a : b;
    case round:
      return bits(std::rint(x));
    default:
      throw std::runtime_error("the vector unit has no such step");
  }
}

class Machine {
 public:
  explicit Machine(std::span<const hone_buffer> buffers) : buffers_(buffers) {}

  void operator()(const Dma& dma) {
    const int64_t size = size_of(dma.element);
    const int64_t pitch = int64_t{dma.pitch} * entry_bytes.at(static_cast<size_t>(dma.pad));
    const bool widens = dma.pad == Pad::sums && size == 1;
    const int64_t row_bytes = dma.columns * (widens ? 4 : size);
    if (row_bytes > pitch) throw std::runtime_error("the rows of a DMA overlap");
    uint8_t* row = entry(dma.pad, dma.address);
    row = std::fill_n(row, dma.before * pitch, dma.fill);
    for (int64_t i = 0; i < dma.rows; ++i, row += pitch) {
      uint8_t* host =
          host_bytes(dma.buffer, (dma.offset + i * dma.stride) * size, dma.columns * size);
      if (!widens) {
        std::memcpy(dma.is_store != 0 ? host : row, dma.is_store != 0 ? row : host, row_bytes);
        continue;
      }
      auto* words = reinterpret_cast<uint32_t*>(row);
      if (dma.is_store != 0)
        std::copy_n(words, dma.columns, host);
      else if (dma.element == Element::i8)
        std::copy_n(reinterpret_cast<const int8_t*>(host), dma.columns, words);
      else
        std::copy_n(host, dma.columns, words);
    }
    std::fill_n(row, dma.after * pitch, dma.fill);
  }

  void operator()(const Clear& clear) {
    std::fill_n(sums_.begin() + clear.address, clear.count, Words{});
  }

  void operator()(const Product& product) { run_loop(product, 0, product.start); }

  void operator()(const Vector& vector) {
    std::vector<Words> values(vector.step_count);
    for (int32_t place = 0; place < vector.pixels * vector.blocks; ++place) {
      for (size_t i = 0; i < values.size(); ++i) {
        const auto& [op, a, b, c] = vector.steps.at(i);
        if (op == Vector::Op::read_tile) {
          values[i] = sums_[a + place];
        } else if (op == Vector::Op::read_block) {
          values[i] = sums_[a + place % vector.blocks];
        } else if (op == Vector::Op::constant) {
          values[i].fill(a);
        } else {
          for (int lane = 0; lane < lanes; ++lane)
            values[i][lane] =
                compute(op, values.at(a)[lane], values.at(b)[lane], values.at(c)[lane]);
        }
      }
      sums_[vector.address + place] = values.at(values.size() - 1);
    }
  }

 private:
  uint8_t* entry(Pad pad, int64_t address) {
    const int64_t offset = address * entry_bytes.at(static_cast<size_t>(pad));
    if (pad == Pad::sums) return reinterpret_cast<uint8_t*>(sums_.data()) + offset;
    return (pad == Pad::inputs ? inputs_ : weights_).data() + offset;
  }

  uint8_t* host_bytes(size_t buffer, int64_t offset, int64_t count) const {
    if (buffer >= buffers_.size() || offset < 0 ||
        static_cast<size_t>(offset + count) > buffers_[buffer].size)
      throw std::runtime_error("a DMA reaches outside buffer " + std::to_string(buffer));
    return static_cast<uint8_t*>(buffers_[buffer].data) + offset;
  }

  void run_loop(const Product& product, size_t depth, Product::Addresses at) {
    const auto& [count, step] = product.loops[depth];
    for (int32_t i = 0; i < count; ++i) {
      if (depth + 1 < product.loops.size())
        run_loop(product, depth + 1, at);
      else
        multiply(at, product.has_signed_inputs != 0);
      for (size_t pad = 0; pad < at.size(); ++pad) at[pad] += step[pad];
    }
  }

  void multiply(const Product::Addresses& at, bool has_signed_inputs) {
    const uint8_t* inputs = entry(Pad::inputs, at[0]);
    const auto* weights = reinterpret_cast<const int8_t*>(entry(Pad::weights, at[1]));
    Words sums = sums_[at[2]];
    for (int in = 0; in < lanes; ++in, weights += lanes) {
      const int input = has_signed_inputs ? static_cast<int8_t>(inputs[in]) : inputs[in];
      // The product of two bytes fits 16 bits, in which the host multiplies faster.
      for (int out = 0; out < lanes; ++out) sums[out] += static_cast<int16_t>(input * weights[out]);
    }
    sums_[at[2]] = sums;
  }

  std::span<const hone_buffer> buffers_;
  std::vector<uint8_t> inputs_ = std::vector<uint8_t>(pad_bytes[0]);
  std::vector<uint8_t> weights_ = std::vector<uint8_t>(pad_bytes[1]);
  std::vector<Words> sums_ = std::vector<Words>(entries_of(Pad::sums));
};

}  // namespace

Timeline simulate(const Program& program, std::span<const hone_buffer> buffers) {
  Timeline timeline = play_queues(program);
  Machine machine(buffers);
  for (const size_t number : timeline.order) std::visit(machine, program[number].work);
  return timeline;
}

}  // namespace npu
