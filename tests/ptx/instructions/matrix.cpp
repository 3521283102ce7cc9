// A warp's matrix instructions: mma and ldmatrix.
#include <cstring>

#include "tests/ptx/instructions/instructions.h"
#include "tests/ptx/instructions/memory.h"
#include "tests/ptx/instructions/tensor_core.h"

namespace ptx {
namespace {

void check_whole(Mask active) {
  if (active != all_lanes) throw Fault("only part of the warp exists");
}

Action multiply(Decoder& decoder) {
  decoder.take_aligned();
  const int depth = 4 << decoder.take_one({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  if (decoder.take_one({"row", "col"}) != 0) throw Fault("it needs .row.col");
  decoder.take_one({"col"});
  const Product product = take_product(decoder, depth);
  if (decoder.take_type() != product.sum) throw Fault("C and D need one type");
  const int bytes = product.depth_bytes();
  if (bytes != 16 && bytes != 32) throw Fault("the shape does not suit the types");
  const bool is_turing = product.left.format == half && depth == 8;
  decoder.needs(is_turing ? 75 : 80, is_turing ? 65 : 70);

  const std::vector<Row> results = decoder.results(sums_per_lane, product.sum);
  const std::vector<Row> a = decoder.sources(bytes / 8, b32);
  const std::vector<Row> b = decoder.sources(bytes / 16, b32);
  const std::vector<Row> addends = decoder.sources(sums_per_lane, product.sum);
  return [=](Warp& warp, Mask active) {
    check_whole(active);
    LeftTile left;
    RightTile right;
    gather_left(warp, a, product.left, left);
    gather_right(warp, b, product.right, right);
    multiply_tile(warp, product, left, right, addends.data(), results.data());
  };
}

/// Lanes 8m to 8m + 7 give the rows of matrix m. A lane gets two neighbours in row lane / 4, or
/// with
/// `.trans` in that column.
Action load_matrices(Decoder& decoder) {
  decoder.needs(75, 65);
  decoder.take_aligned();
  decoder.take_one({"m8n8"});
  decoder.take_type({"b16"});
  const int count = 1 << decoder.take_one({"x1", "x2", "x4"});
  const bool transposes = decoder.take("trans");
  const bool is_generic = !decoder.take_shared();
  const std::vector<Row> results = decoder.results(count, b32);
  const SharedAddress address{decoder.address(), is_generic};
  return [=](Warp& warp, Mask active) {
    check_whole(active);
    const Observer observer = warp.order.joint_observer(active);
    std::array<std::array<uint16_t, 8>, warp_size> rows;
    for (int lane = 0; lane < 8 * count; ++lane) {
      const std::byte* from = warp.block.shared.read(observer, warp.joint_access(),
                                                     address.of(warp, lane), sizeof rows[lane]);
      std::memcpy(&rows[lane], from, sizeof rows[lane]);
    }
    for (int matrix = 0; matrix < count; ++matrix) {
      const auto element = [&](int i, int j) -> uint64_t {
        return transposes ? rows[8 * matrix + j][i] : rows[8 * matrix + i][j];
      };
      assign(warp[results[matrix]], active, [&](int lane) {
        return element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
      });
    }
  };
}

constexpr Opcode opcodes[]{{"mma", multiply}, {"ldmatrix", load_matrices}};

}  // namespace

Opcodes matrix_opcodes() { return opcodes; }

}  // namespace ptx
