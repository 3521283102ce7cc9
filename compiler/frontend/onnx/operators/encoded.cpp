// Weights that are stored as small codes, in blocks.

#include "compiler/ops/encoded.h"

#include <bit>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// Writers of the operator differ in which axes of an input they flatten.
Value with_shape(NodeImport& n, size_t input, std::string_view what, const Shape& shape) {
  if (element_count(n.shape(input)) != element_count(shape))
    throw InputError("{} should be {}, not {}", what, describe(shape), describe(n.shape(input)));
  return n.input(input);
}

std::vector<Value> matmul_n_bits(NodeImport& n) {
  const int64_t depth = n.integer("K");
  const int64_t rows = n.integer("N");
  const int64_t bits = n.integer("bits", 4);
  const int64_t block = n.integer("block_size");
  if (bits != 2 && bits != 4 && bits != 8) throw InputError("bits must be 2, 4 or 8, not {}", bits);
  if (block < 16 || block > INT32_MAX || !std::has_single_bit(static_cast<uint64_t>(block)))
    throw InputError("block_size must be a power of two from 16, not {}", block);
  if (depth < 1 || rows < 1)
    throw InputError("K and N must be positive, not {} and {}", depth, rows);
  if (n.type(1).dtype != DType::u8)
    throw InputError("B must be u8, not {}", to_string(n.type(1).dtype));
  require_rank_at_least("A", n.type(), 1);

  Emitter& graph = n.graph();
  const int64_t blocks = ceil_div(depth, block);
  const Shape codes{rows, blocks, block * bits / 8};
  EncodedMatrix matrix{graph.reshape(with_shape(n, 1, "B", codes), codes),
                       with_shape(n, 2, "the scales", {rows, blocks}),
                       {},
                       bits,
                       block};
  if (n.has_input(3) && n.type(3).dtype == DType::u8) {
    const Shape packed{rows, ceil_div(blocks * bits, 8)};
    matrix.zero_points = unpack_codes(
        graph, graph.reshape(with_shape(n, 3, "the zero points", packed), packed), bits, blocks);
  } else if (n.has_input(3)) {
    matrix.zero_points = with_shape(n, 3, "the zero points", {rows, blocks});
  }
  constexpr int64_t int8_level = 4;
  const Shape wanted = with(n.shape(0), n.rank() - 1,
                            common_extent("A's last extent and K", depth, n.shape(0).back()));
  const Value product = encoded_matmul(graph, graph.reshape(n.input(), wanted), matrix,
                                       n.integer("accuracy_level", 0) == int8_level);
  return {n.has_input(5) ? apply(graph, Op::add, product, n.input(5)) : product};
}

}  // namespace

void add_encoded_operators(OperatorTable& table) {
  table["com.microsoft.MatMulNBits"] = matmul_n_bits;
}

}  // namespace hone::onnx
