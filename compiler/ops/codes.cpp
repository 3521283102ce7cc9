#include "compiler/ops/codes.h"

#include <algorithm>
#include <bit>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/kernel_builder.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

Shape shape_of(const std::vector<int64_t>& extents) { return {extents.begin(), extents.end()}; }

/// Flipping this bit of a signed code adds as much to it, and makes it unsigned.
int64_t sign_bit(const Codes& codes) { return codes.is_signed ? 1 << (codes.bits - 1) : 0; }

/// Whether the tensor is weights that lie as an `EncodedMatrix` does, with no block cut short.
bool lies_as_matrix(const Emitter& graph, const EncodedTensor& tensor) {
  const Codes& codes = tensor.codes;
  return codes.shape.size() == 2 && !codes.is_signed && tensor.block[0] == 1 &&
         tensor.block[1] >= 16 && std::has_single_bit(static_cast<uint64_t>(tensor.block[1])) &&
         codes.shape[1] % tensor.block[1] == 0 && graph.tensor_of(tensor.scales) != nullptr;
}

/// Gives a kernel the inputs that hold a tensor, and reads its elements.
class Decoder {
 public:
  /// With `is_arranged`, it reads the codes as a product does, so that the two can share them.
  Decoder(Emitter& graph, KernelBuilder& k, const EncodedTensor& tensor, bool is_arranged = false)
      : tensor_(tensor), is_arranged_(is_arranged) {
    require_float("the scales", tensor.scales.type);
    const auto add = [&](const char* name, const Value& value, const Shape& shape) {
      args_.push_back(value);
      return k.input(name, {value.type.dtype, shape});
    };
    const auto add_bytes = [&](const char* name, const Codes& codes) {
      return add(name, codes.bytes, {element_count(codes.bytes.type.shape)});
    };
    const Shape counts = shape_of(tensor.block_counts());
    if (const int64_t bits = tensor.codes.bits; is_arranged) {
      const Value blocks =
          graph.reshape(tensor.codes.bytes, joined(counts, {tensor.block[1] * bits / 8}));
      const Value words = arrange_codes(graph, blocks, bits);
      codes_ = add("words", words, words.type.shape);
    } else {
      codes_ = add_bytes("codes", tensor.codes);
    }
    scales_ = add("scales", narrowest(graph, tensor.scales, counts), counts);
    if (tensor.zero_points) zero_points_ = add_bytes("zero_points", *tensor.zero_points);
  }

  const std::vector<Value>& args() const { return args_; }

  Expr element(const Index& i, DType dtype) const {
    Index block = i;
    for (size_t d = 0; d < i.size(); ++d) {
      if (tensor_.block[d] > 1) block[d] = scales_.shape()[d] == 1 ? 0 : i[d] / tensor_.block[d];
    }
    const Expr code = is_arranged_
                          ? cast(DType::i32, arranged_code(codes_, i[0], i[1], tensor_.codes.bits))
                          : code_at(codes_, tensor_.codes, i);
    const Expr zero = tensor_.zero_points ? code_at(zero_points_, *tensor_.zero_points, block)
                                          : i32(tensor_.zero_point);
    const Expr scale = widen(scales_(block));
    return cast(dtype, cast(scale->dtype, code - zero) * scale);
  }

 private:
  static Expr i32(int64_t value) { return integer_constant(DType::i32, value); }

  static Expr code_at(const Operand& bytes, const Codes& codes, const Index& i) {
    const Expr number = flatten_index(i, shape_of(codes.shape));
    const int64_t in_byte = 8 / codes.bits;
    const Expr byte = cast(DType::i32, bytes({number / in_byte}));
    if (codes.bits == 8) return byte;
    const Expr bits =
        binary(Op::shift_right, byte, cast(DType::i32, number % in_byte * codes.bits)) &
        i32((1 << codes.bits) - 1);
    return binary(Op::bit_xor, bits, i32(sign_bit(codes))) - i32(sign_bit(codes));
  }

  const EncodedTensor& tensor_;
  bool is_arranged_;
  std::vector<Value> args_;
  Operand codes_;
  Operand scales_;
  Operand zero_points_;
};

/// Reads a constant matrix of codes by row and by place along the depth, as unsigned.
class StoredCodes {
 public:
  StoredCodes(const Codes& codes, const Tensor& bytes, size_t depth_axis)
      : bytes_(bytes.elements<const uint8_t>().data()),
        bits_(codes.bits),
        sign_bit_(sign_bit(codes)),
        row_stride_(depth_axis == 0 ? 1 : codes.shape[1]),
        depth_stride_(depth_axis == 0 ? codes.shape[1] : 1) {}

  int64_t operator()(int64_t row, int64_t k) const {
    const int64_t bit = (row * row_stride_ + k * depth_stride_) * bits_;
    return ((bytes_[bit >> 3] >> (bit & 7)) & ((1 << bits_) - 1)) ^ sign_bit_;
  }

 private:
  const uint8_t* bytes_;
  int64_t bits_;
  int64_t sign_bit_;
  int64_t row_stride_;
  int64_t depth_stride_;
};

/// `EncodedMatrix::codes`.
Tensor codes_by_row(const StoredCodes& stored, int64_t rows, int64_t depth, int64_t block,
                    int64_t bits) {
  const int64_t blocks = ceil_div(depth, block);
  const Tensor codes(DType::u8, {rows, blocks, block * bits / 8});
  const std::span<uint8_t> bytes = codes.elements<uint8_t>();
  std::ranges::fill(bytes, 0);
  // A block of all the rows at a time stays in the cache, whichever way they are stored.
  for (int64_t start = 0; start < depth; start += block) {
    const int64_t end = std::min(start + block, depth);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = start; k < end; ++k) {
        const int64_t bit = (row * blocks * block + k) * bits;
        bytes[bit >> 3] |= static_cast<uint8_t>(stored(row, k) << (bit & 7));
      }
    }
  }
  return codes;
}

/// The largest block that a product can take, and that lies within one of `given`.
int64_t product_block(int64_t given, int64_t depth) {
  constexpr uint64_t shortest = 16;
  constexpr uint64_t longest = 128;  // Its scale adds 6% to 4-bit codes.
  if (given < depth) return given & -given;
  return static_cast<int64_t>(std::clamp(std::bit_floor<uint64_t>(depth), shortest, longest));
}

}  // namespace

std::vector<int64_t> EncodedTensor::block_counts() const {
  std::vector<int64_t> counts = codes.shape;
  for (size_t d = 0; d < counts.size(); ++d) counts[d] = ceil_div(counts[d], block[d]);
  return counts;
}

Value decode(Emitter& graph, const EncodedTensor& tensor, DType dtype) {
  KernelBuilder k("decode");
  const Decoder decoder(graph, k, tensor);
  const Operand y = k.map("y", shape_of(tensor.codes.shape),
                          [&](const Index& i) { return decoder.element(i, dtype); });
  return graph.call(k.finish({y}), decoder.args());
}

Value take_decoded(Emitter& graph, const EncodedTensor& tensor, const Value& indices, size_t axis,
                   DType dtype, bool gives_zeros) {
  if (!is_integer(indices.type.dtype))
    throw InputError("indices must be integers, not {}", to_text(indices.type));
  const Shape whole = shape_of(tensor.codes.shape);
  const size_t after = axis + indices.type.shape.size();
  KernelBuilder k("take_decoded");
  const Decoder decoder(graph, k, tensor, axis == 0 && lies_as_matrix(graph, tensor));
  const Operand index = k.input("indices", indices.type);
  const Shape shape = joined(joined(part(whole, 0, axis), index.shape()), from(whole, axis + 1));
  const Operand y = k.map("y", shape, [&](const Index& i) {
    const Expr given = cast(DType::i64, index(part(i, axis, after)));
    const Expr position = select(less(given, 0), given + whole[axis], given);
    const Expr value = decoder.element(
        joined(joined(part(i, 0, axis), {checked(position, whole[axis])}), from(i, after)), dtype);
    return gives_zeros ? select(in_range(position, whole[axis]), value, like(value, 0)) : value;
  });
  std::vector<Value> args = decoder.args();
  args.push_back(indices);
  return graph.call(k.finish({y}), args);
}

std::optional<EncodedMatrix> as_encoded_matrix(Emitter& graph, const EncodedTensor& tensor,
                                               size_t depth_axis) {
  const Codes& codes = tensor.codes;
  const Tensor* bytes = graph.tensor_of(codes.bytes);
  const Tensor* given_scales = graph.tensor_of(tensor.scales);
  const Tensor* zeros = tensor.zero_points ? graph.tensor_of(tensor.zero_points->bytes) : nullptr;
  if (codes.shape.size() != 2 || bytes == nullptr || bytes->element_count() == 0 ||
      given_scales == nullptr || (tensor.zero_points && zeros == nullptr))
    return std::nullopt;
  const int64_t depth = codes.shape[depth_axis];
  const int64_t rows = codes.shape[1 - depth_axis];
  const int64_t block = product_block(tensor.block[depth_axis], depth);
  if (block < 16) return std::nullopt;

  const int64_t blocks = ceil_div(depth, block);
  const int64_t columns = tensor.block_counts()[1];
  const Tensor scales(given_scales->dtype(), {rows, blocks});
  const Tensor zero_points(DType::u8, {rows, blocks});
  const std::span<uint8_t> zero_codes = zero_points.elements<uint8_t>();
  for (int64_t n = 0; n < rows * blocks; ++n) {
    const int64_t row = n / blocks / tensor.block[1 - depth_axis];
    const int64_t k = n % blocks * block / tensor.block[depth_axis];
    scales.set_float(
        n, given_scales->get_float(depth_axis == 0 ? k * columns + row : row * columns + k));
    zero_codes[n] = static_cast<uint8_t>(
        tensor.zero_points ? StoredCodes(*tensor.zero_points, *zeros, depth_axis)(row, k)
                           : tensor.zero_point + sign_bit(codes));
  }
  const StoredCodes stored(codes, *bytes, depth_axis);
  EncodedMatrix matrix{graph.constant(codes_by_row(stored, rows, depth, block, codes.bits)),
                       graph.constant(scales),
                       {},
                       codes.bits,
                       block};
  if (std::ranges::count(zero_codes, 1 << (codes.bits - 1)) != std::ssize(zero_codes))
    matrix.zero_points = graph.constant(zero_points);
  return matrix;
}

}  // namespace hone::ops
