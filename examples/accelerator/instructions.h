// The instruction set of a small accelerator in the manner of VTA (Moreau et al., 2019).
//
// Three queues run side by side. The load queue fills the input and weight scratchpads. The compute
// queue multiplies them into the scratchpad of sums. The store queue has the vector unit, and moves
// data between the sums and the host. Nothing orders two queues but the tokens that they pass.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace npu {

constexpr int32_t lanes = 16;
constexpr double cycles_per_second = 100e6;
constexpr int32_t dma_bytes_per_cycle = 8;  // For each of the two queues with a DMA engine.
constexpr int32_t dma_start_cycles = 16;

/// A scratchpad's addresses count entries: 16 bytes, 16 by 16 bytes, and 16 words.
enum class Pad : int32_t { inputs, weights, sums };
constexpr std::array<int32_t, 3> entry_bytes{lanes, lanes* lanes, lanes * 4};
constexpr std::array<int32_t, 3> pad_bytes{32 << 10, 256 << 10, 128 << 10};
constexpr std::array<const char*, 3> pad_names{"inputs", "weights", "sums"};

constexpr int32_t entries_of(Pad pad) {
  return pad_bytes.at(static_cast<size_t>(pad)) / entry_bytes.at(static_cast<size_t>(pad));
}

enum class Queue : int32_t { load, compute, store };
constexpr std::array<const char*, 3> queue_names{"load", "compute", "store"};

/// In the host's memory. A byte is widened to a word of the sums, and a word is cut to its low
/// byte.
enum class Element : int32_t { u8, i8, word };

constexpr int32_t size_of(Element element) { return element == Element::word ? 4 : 1; }

/// Moves `rows` rows of `columns` elements between a buffer and a scratchpad. A load also fills
/// `before` and `after` more rows with the byte `fill`.
struct Dma {
  Pad pad = Pad::inputs;
  int32_t address = 0;
  int32_t pitch = 0;  ///< Entries from one row to the next.
  int32_t is_store = 0;
  int32_t buffer = 0;
  Element element = Element::u8;
  int32_t offset = 0;  ///< It and `stride` count elements.
  int32_t stride = 0;
  int32_t rows = 0;
  int32_t columns = 0;
  int32_t before = 0;
  int32_t after = 0;
  int32_t fill = 0;
};

/// Zeroes sums, one entry a cycle.
struct Clear {
  int32_t address = 0;
  int32_t count = 0;
};

/// In a nest of loops, adds an entry of inputs times one of weights to one of sums, once a cycle.
struct Product {
  using Addresses = std::array<int32_t, 3>;  ///< By `Pad`.
  struct Loop {
    int32_t count = 1;
    Addresses step{};
  };
  Addresses start{};
  std::array<Loop, 6> loops{};
  int32_t has_signed_inputs = 0;
};

/// Runs `steps` on each of `pixels` times `blocks` entries, and replaces it with the last one's
/// value. A step takes a cycle for each entry.
struct Vector {
  enum class Op : int32_t {
    read_tile,   ///< The entry at the same place in a tile that starts at `a`.
    read_block,  ///< The entry `a` plus the block's number.
    constant,    ///< The bits `a`.
    to_float,    ///< From here on, `a`, `b` and `c` number earlier steps.
    to_u8,       ///< It and `to_i8` saturate.
    to_i8,
    add_integers,
    subtract_integers,
    multiply_integers,
    add,
    subtract,
    multiply,
    multiply_add,
    divide,
    minimum,
    maximum,
    round,
  };
  struct Step {
    Op op = Op::constant;
    int32_t a = 0;
    int32_t b = 0;
    int32_t c = 0;
  };
  int32_t address = 0;
  int32_t pixels = 0;
  int32_t blocks = 0;
  int32_t step_count = 0;
  std::array<Step, 32> steps{};
};

/// What an instruction exchanges with the queue before its own, and with the one after it.
enum Tokens : int32_t {
  waits_for_previous = 1,
  waits_for_next = 2,
  signals_previous = 4,
  signals_next = 8,
};

struct Instruction {
  std::variant<Dma, Clear, Product, Vector> work;
  int32_t tokens = 0;

  Queue queue() const;
  int64_t cycles() const;
};

using Program = std::vector<Instruction>;

std::string encode(const Program& program);
Program decode(std::string_view code);
std::string to_text(const Instruction& instruction);

}  // namespace npu
