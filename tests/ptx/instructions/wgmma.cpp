// A warpgroup's asynchronous products. Each warp computes its own 16 rows. It counts as reading
// both operands whole, and its wait says nothing about the other three.
#include <charconv>
#include <cstring>

#include "tests/ptx/instructions/instructions.h"
#include "tests/ptx/instructions/tensor_core.h"

namespace ptx {
namespace {

constexpr uint32_t chunk_bytes = SharedMemory::chunk_bytes;
constexpr int depth_bytes = 32;

/// An operand in shared memory, as its descriptor lays it out.
class SharedOperand {
 public:
  SharedOperand(uint64_t descriptor, Type type, bool is_transposed)
      : start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        span_(std::array{16U, 128U, 64U, 32U}[descriptor >> 62]),
        type_(type),
        is_transposed_(is_transposed) {
    if ((descriptor >> 49 & 7) != 0) throw Fault("the interpreter knows no base offset");
    if ((descriptor & ~uint64_t{0xc00e'3fff'3fff'3fff}) != 0)
      throw Fault("the descriptor {:#x} has bits outside its fields", descriptor);
  }

  /// Calls `use(k, i, bits)` for each element of the eight rows of A, or columns of B, from
  /// `first`.
  template <typename Use>
  void read_eight(SharedMemory& shared, const Observer& by, const Access& access, uint32_t first,
                  Use use) const {
    const int size = type_.bits / 8;
    const int per_chunk = static_cast<int>(chunk_bytes) / size;
    for (int chunk = 0; chunk < 16; ++chunk) {
      const uint64_t offset =
          is_transposed_ ? mn_major(first * size, chunk) : k_major(first + chunk / 2, chunk % 2);
      std::array<uint64_t, 2> words;
      std::memcpy(&words, shared.read(by, access, swizzled(start_ + offset, span_), chunk_bytes),
                  chunk_bytes);
      for (int j = 0; j < per_chunk; ++j) {
        const uint64_t bits = words[j * size / 8] >> j * type_.bits % 64;
        is_transposed_ ? use(chunk, j, bits) : use(chunk % 2 * per_chunk + j, chunk / 2, bits);
      }
    }
  }

 private:
  static uint64_t field(uint64_t descriptor, int shift) {
    return (descriptor >> shift & 0x3fff) << 4;
  }

  // The manual's canonical layouts, in bytes. Eight lines of one span each are always adjacent.
  uint64_t k_major(uint64_t index, uint64_t chunk) const {
    return index % 8 * span_ + index / 8 * stride_ +
           chunk * (span_ == chunk_bytes ? leading_ : chunk_bytes);
  }
  uint64_t mn_major(uint64_t byte, uint64_t k) const {
    const bool is_swizzled = span_ != chunk_bytes;
    return byte % span_ + byte / span_ * (is_swizzled ? leading_ : stride_) + k % 8 * span_ +
           k / 8 * (is_swizzled ? stride_ : leading_);
  }

  uint64_t start_;
  uint64_t leading_;
  uint64_t stride_;
  uint32_t span_;
  Type type_;
  bool is_transposed_;
};

struct Wgmma {
  Product product;
  std::vector<Row> sums;
  std::vector<Row> left_registers;  ///< Empty if A has a descriptor.
  Row left_descriptor = 0;
  Row right_descriptor = 0;
  Condition accumulates{};
  double sign = 1;
  bool is_left_transposed = false;
  bool is_right_transposed = false;

  void operator()(Warp& warp, Mask active) const;
};

Groups& groups_of(Warp& warp) {
  const Block& block = warp.block;
  const size_t last = warp.number | (warps_per_warpgroup - 1);
  if (last >= block.warps.size() || block.warps[last].present != all_lanes)
    throw Fault("only part of the warpgroup exists");
  return warp.block.shared.groups(Engine::wgmma, warp.order.warp());
}

uint64_t descriptor_in(const Lanes& lanes) {
  for (const uint64_t descriptor : lanes)
    if (descriptor != lanes[0]) throw Fault("the lanes' descriptors differ");
  return lanes[0];
}

void Wgmma::operator()(Warp& warp, Mask active) const {
  SharedMemory& shared = warp.block.shared;
  Groups& groups = groups_of(warp);
  const int line = warp.current->line;
  const Access access{Engine::wgmma, warp.order.warp(), 1, groups.issue(line), line};
  warp.wgmma_registers.multiply(sums, left_registers, product.depth, groups);
  const Observer observer = warp.order.joint_observer(active);

  LeftTile left;
  gather_left(warp, left_registers, product.left, left);
  if (left_registers.empty()) {
    const SharedOperand a(descriptor_in(warp[left_descriptor]), product.left, is_left_transposed);
    for (int first = 0; first < warps_per_warpgroup * tile_rows; first += 8) {
      const bool is_own = first / tile_rows == warp.number % warps_per_warpgroup;
      a.read_eight(shared, observer, access, first, [&](int k, int i, uint64_t bits) {
        if (is_own) left[k][first % tile_rows + i] = element_of(bits, product.left);
      });
    }
  }
  const SharedOperand b(descriptor_in(warp[right_descriptor]), product.right, is_right_transposed);
  for (size_t tile = 0; tile < sums.size() / sums_per_lane; ++tile) {
    RightTile right;
    b.read_eight(shared, observer, access, tile * tile_columns, [&](int k, int i, uint64_t bits) {
      right[k][i] = sign * element_of(bits, product.right);
    });
    const Row* own = &sums[tile * sums_per_lane];
    multiply_tile(warp, product, left, right, accumulates.of(warp, 0) ? own : nullptr, own);
  }
}

/// Returns N and K of m64nNkK.
std::pair<int, int> take_shape(Decoder& decoder) {
  const std::string_view text = decoder.take_starting("m64n");
  const char* end = text.data() + text.size();
  int columns = 0;
  int depth = 0;
  const char* k = std::from_chars(text.data(), end, columns).ptr;
  if (k == end || *k != 'k' || std::from_chars(k + 1, end, depth).ptr != end)
    throw Fault("its shape is not m64nNkK");
  return {columns, depth};
}

/// Reads an immediate that must be one of two, and returns whether it is the second.
bool take_either(Decoder& decoder, int64_t first, int64_t second) {
  const int64_t value = decoder.immediate();
  if (value != first && value != second) throw Fault("{} is not {} or {}", value, first, second);
  return value == second;
}

void take_common(Decoder& decoder) {
  decoder.needs_sm_90a();
  decoder.take_aligned();
  decoder.entry.has_wgmma = true;
}

Action multiply(Decoder& decoder) {
  take_common(decoder);
  decoder.instruction.role = Instruction::Role::wgmma;
  const auto [columns, depth] = take_shape(decoder);
  Wgmma wgmma{take_product(decoder, depth)};
  const Product& product = wgmma.product;
  const int step = product.sum.is_integer() && columns > 32 ? 16 : 8;
  if (product.depth_bytes() != depth_bytes || columns < 8 || columns > 256 || columns % step != 0)
    throw Fault("the shape does not suit the types");
  if (product.left != product.right) decoder.needs(90, 84);

  wgmma.sums = decoder.results(columns / 2, product.sum);
  const bool is_in_registers = decoder.peek().kind == Operand::vector;
  if (is_in_registers) wgmma.left_registers = decoder.sources(4, b32);
  if (!is_in_registers) wgmma.left_descriptor = decoder.source(b64);
  wgmma.right_descriptor = decoder.source(b64);
  wgmma.accumulates = decoder.condition();
  if (product.sum.is_integer()) return wgmma;
  for (int i = 0; i < 2; ++i) wgmma.sign *= take_either(decoder, 1, -1) ? -1 : 1;
  if (product.left.bits != 16) return wgmma;
  wgmma.is_left_transposed = !is_in_registers && take_either(decoder, 0, 1);
  wgmma.is_right_transposed = take_either(decoder, 0, 1);
  return wgmma;
}

Action fence(Decoder& decoder) {
  take_common(decoder);
  return [](Warp& warp, Mask) { warp.wgmma_registers.fence(); };
}

Action commit(Decoder& decoder) {
  take_common(decoder);
  return [](Warp& warp, Mask) { ++groups_of(warp).committed; };
}

Action wait(Decoder& decoder) {
  take_common(decoder);
  return [pending = decoder.immediate()](Warp& warp, Mask) {
    groups_of(warp).wait(pending, warp.order.now());
  };
}

constexpr Opcode opcodes[]{{"wgmma.mma_async", multiply},
                           {"wgmma.fence", fence},
                           {"wgmma.commit_group", commit},
                           {"wgmma.wait_group", wait}};

}  // namespace

Opcodes wgmma_opcodes() { return opcodes; }

}  // namespace ptx
