// Weights that are stored as small codes, in blocks.

#include "compiler/frontend/onnx/operators/encoded.h"

#include <algorithm>
#include <bit>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/encoded.h"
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

int64_t code_bits(NodeImport& n) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw InputError("bits must be 2, 4 or 8, not {}", bits);
  return bits;
}

int64_t block_size(NodeImport& n, std::optional<int64_t> fallback = {}) {
  const int64_t block = n.integer("block_size", fallback);
  if (block < 16 || block > INT32_MAX || !std::has_single_bit(static_cast<uint64_t>(block)))
    throw InputError("block_size must be a power of two from 16, not {}", block);
  return block;
}

/// x, whose last extent must be `depth`.
Value with_depth(Emitter& graph, const Value& x, int64_t depth) {
  require_rank_at_least("A", x.type, 1);
  const Shape& shape = x.type.shape;
  return graph.reshape(
      x, with(shape, shape.size() - 1, common_extent("the inner extents", depth, shape.back())));
}

std::vector<Value> matmul_n_bits(NodeImport& n) {
  const int64_t depth = n.integer("K");
  const int64_t rows = n.integer("N");
  const int64_t bits = code_bits(n);
  const int64_t block = block_size(n);
  if (depth < 1 || rows < 1)
    throw InputError("K and N must be positive, not {} and {}", depth, rows);
  if (n.type(1).dtype != DType::u8)
    throw InputError("B must be u8, not {}", to_string(n.type(1).dtype));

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
  const Value product = encoded_matmul(graph, with_depth(graph, n.input(), depth), matrix,
                                       n.integer("accuracy_level", 0) == int8_level);
  return {n.has_input(5) ? apply(graph, Op::add, product, n.input(5)) : product};
}

Shape shape_of(const std::vector<int64_t>& extents) { return {extents.begin(), extents.end()}; }

Codes zero_points_for(const Codes& codes, Codes given, const std::vector<int64_t>& shape) {
  if (given.bits != codes.bits || given.is_signed != codes.is_signed)
    throw InputError("the zero points must have the type of the codes");
  if (fold_literals(element_count(shape_of(given.shape)) - element_count(shape_of(shape))) != 0) {
    throw InputError("the zero points should be {}, not {}", describe(shape_of(shape)),
                     describe(shape_of(given.shape)));
  }
  given.shape = shape;
  return given;
}

Value gather_block_quantized(NodeImport& n) {
  const int64_t bits = code_bits(n);
  const bool is_in_bytes = !n.is_packed(0);
  // Bytes hold several codes along their last axis.
  const auto codes_of = [&](size_t input) {
    Codes codes = n.codes(input);
    if (codes.shape.empty()) throw InputError("input {} cannot be a scalar", input);
    if (!is_in_bytes) return codes;
    codes.shape.back() *= 8 / bits;
    codes.bits = bits;
    return codes;
  };
  EncodedTensor tensor{.codes = codes_of(0), .scales = n.input(2)};
  if (tensor.codes.bits != bits) throw InputError("bits must be 4 for 4-bit data, not {}", bits);
  if (is_in_bytes && tensor.codes.is_signed) throw InputError("the data cannot be i8");
  const size_t rank = tensor.codes.shape.size();
  tensor.block.assign(rank, 1);
  tensor.block[normalize_axis(n.integer("quantize_axis", 1), rank)] = block_size(n, 128);
  std::vector<int64_t> counts = tensor.block_counts();
  expect_shape("the scales", n.type(2), shape_of(counts));
  if (is_in_bytes) {
    tensor.zero_point = int64_t{1} << (bits - 1);
    counts.back() = ceil_div(counts.back() * bits, 8) * 8 / bits;
  }
  if (n.has_input(3)) tensor.zero_points = zero_points_for(tensor.codes, codes_of(3), counts);
  return take_decoded(n.graph(), tensor, n.input(1),
                      normalize_axis(n.integer("gather_axis", 0), rank), n.type(2).dtype, true);
}

/// The operands of `DequantizeLinear`, whose block is the whole, a slice, or a part of a row.
EncodedTensor dequantized_tensor(NodeImport& n) {
  EncodedTensor tensor{.codes = n.codes(0), .scales = n.input(1)};
  const int64_t block = n.integer("block_size", 0);
  const int64_t given_axis = n.integer("axis", 1);
  if (block < 0 || block > INT32_MAX) throw InputError("the block size cannot be {}", block);
  for (const int64_t extent : tensor.codes.shape)
    tensor.block.push_back(std::max<int64_t>(extent, 1));
  if (element_count(n.shape(1)) != 1) {
    const size_t axis = normalize_axis(given_axis, tensor.block.size());
    if (block > 0) std::ranges::fill(tensor.block, 1);
    tensor.block[axis] = std::max<int64_t>(block, 1);
    const Shape counts = shape_of(tensor.block_counts());
    expect_shape("the scale", n.type(1), block > 0 ? counts : Shape{counts[axis]});
  }
  if (n.has_input(2))
    tensor.zero_points = zero_points_for(tensor.codes, n.codes(2), tensor.block_counts());
  return tensor;
}

const Encodings::Source* source_of(NodeImport& n, size_t input) {
  const auto found = n.encodings().sources.find(n.input(input).name);
  return found == n.encodings().sources.end() ? nullptr : &found->second;
}

}  // namespace

std::optional<Value> dequantize_encoded(NodeImport& n) {
  if (!n.is_packed(0) && (n.integer("block_size", 0) == 0 || byte_size(n.type().dtype) != 1 ||
                          n.graph().tensor_of(n.input()) == nullptr))
    return std::nullopt;
  const EncodedTensor tensor = dequantized_tensor(n);
  const Value result = decode(n.graph(), tensor, n.dtype("output_dtype", n.type(1).dtype));
  n.encodings().sources[result.name] = {tensor};
  return result;
}

void note_transposition(NodeImport& n, const Value& result) {
  if (const Encodings::Source* source = source_of(n, 0))
    n.encodings().sources[result.name] = {source->tensor, !source->is_transposed};
}

std::optional<Value> multiply_by_encoded(NodeImport& n, bool transpose_a, bool transpose_b) {
  const Encodings::Source* source = source_of(n, 1);
  if (source == nullptr || n.type().dtype == DType::f64) return std::nullopt;
  const size_t depth_axis = transpose_b != source->is_transposed ? 1 : 0;
  const auto matrix = as_encoded_matrix(n.graph(), source->tensor, depth_axis);
  if (!matrix) return std::nullopt;
  const Value x = transpose_a ? permute(n.graph(), n.input(), {1, 0}) : n.input();
  const int64_t depth = source->tensor.codes.shape[depth_axis];
  return encoded_matmul(n.graph(), with_depth(n.graph(), x, depth), *matrix, false);
}

std::optional<Value> gather_encoded(NodeImport& n, size_t axis) {
  const Encodings::Source* source = source_of(n, 0);
  if (source == nullptr || source->is_transposed) return std::nullopt;
  return take_decoded(n.graph(), source->tensor, n.input(1), axis, n.type().dtype, false);
}

void add_encoded_operators(OperatorTable& table) {
  table["com.microsoft.GatherBlockQuantized"] = gather_block_quantized;
  table["com.microsoft.MatMulNBits"] = matmul_n_bits;
}

}  // namespace hone::onnx
