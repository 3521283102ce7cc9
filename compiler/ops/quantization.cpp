#include "compiler/ops/quantization.h"

#include "compiler/kernel/nearest_code.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// The scale and zero point of each element.
class Parameters {
 public:
  Parameters(KernelBuilder& k, const Shape& x, const Quantization& given) : block_(given.block) {
    if (block_ < 0) throw InputError("the block size cannot be {}", block_);
    Shape shape = given.scale.shape;
    if (element_count(shape) != 1) {
      axis_ = normalize_axis(given.axis, x.size());
      shape = block_ == 0 ? Shape{x[*axis_]} : with(x, *axis_, (x[*axis_] + block_ - 1) / block_);
    }
    scale_ = k.input("scale", expect_shape("the scale", given.scale, shape));
    if (given.zero_point) zero_point_ = k.input("zero_point", {given.zero_point->dtype, shape});
  }

  Expr scale(const Index& i) const { return scale_(position(i)); }

  Expr zero_point(DType dtype, const Index& i) const {
    return zero_point_ ? cast(dtype, (*zero_point_)(position(i))) : integer_constant(dtype, 0);
  }

 private:
  Index position(const Index& i) const {
    if (!axis_) return Index(scale_.rank(), 0);
    return block_ == 0 ? Index{i[*axis_]} : with(i, *axis_, i[*axis_] / block_);
  }

  int64_t block_;
  std::optional<size_t> axis_;
  Operand scale_;
  std::optional<Operand> zero_point_;
};

/// The shape with `axis` counted in words of `width` bits.
Shape in_words(const TensorType& x, size_t axis, int64_t width) {
  const std::optional<int64_t> extent = x.shape[axis].as_integer();
  if (!extent || *extent % width != 0) {
    throw InputError("axis {} of {} must be a multiple of {}", axis, to_text(x), width);
  }
  return with(x.shape, axis, *extent / width);
}

/// `bit` moved to the `position`th highest bit of its word.
Expr at_position(const Expr& bit, const Expr& position) {
  return binary(Op::shift_left, bit, cast(bit->dtype, 8 * byte_size(bit->dtype) - 1 - position));
}

}  // namespace

Kernel quantize(const TensorType& x, const Quantization& parameters, DType dtype, DType precision) {
  if (!is_integer(dtype)) throw InputError("cannot quantise to {}", to_string(dtype));
  KernelBuilder k("quantize");
  const Operand in = k.input("x", x);
  const Parameters given(k, x.shape, parameters);
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const Expr steps =
        nearest_code(widen(cast(precision, in(i)) / cast(precision, given.scale(i))));
    return cast(dtype, steps + given.zero_point(steps->dtype, i));
  })});
}

Kernel dequantize(const TensorType& x, const Quantization& parameters, DType dtype) {
  if (!is_integer(x.dtype)) throw InputError("cannot dequantise {}", to_text(x));
  KernelBuilder k("dequantize");
  const Operand in = k.input("x", x);
  const Parameters given(k, x.shape, parameters);
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const Expr scale = widen(given.scale(i));
    const Expr steps = cast(DType::i32, in(i)) - given.zero_point(DType::i32, i);
    return cast(dtype, cast(scale->dtype, steps) * scale);
  })});
}

Kernel choose_quantization(const TensorType& x) {
  require_float("the input", x);
  KernelBuilder k("choose_quantization");
  const Operand in = k.input("x", x);
  // One pass finds both ends of the range, the lower one negated.
  const Operand ends = k.reduce(
      "ends", {2}, Combiner::max, x.shape,
      [&](const Index& i, const Index& r) { return select(equal(i[0], 0), -in(r), in(r)); });
  const Expr zero = integer_constant(x.dtype, 0);
  const Expr low = minimum(-ends({0}), zero);
  const Expr high = maximum(ends({1}), zero);
  const Operand scale = k.map("scale", {}, [&](const Index&) {
    return select(equal(low, high), like(zero, 1), (high - low) / 255.0);
  });
  return k.finish({scale, k.map("zero_point", {}, [&](const Index&) {
                     return cast(DType::u8, round(-low / scale({})));
                   })});
}

Kernel binarize_pack(const TensorType& x, size_t axis) {
  KernelBuilder k("binarize_pack");
  const Operand in = k.input("x", x);
  return k.finish({k.sum("y", in_words(x, axis, 32), {32}, [&](const Index& i, const Index& r) {
    const Expr value = in(with(i, axis, i[axis] * 32 + r[0]));
    return at_position(cast(DType::u32, less_equal(like(value, 0), value)), r[0]);
  })});
}

Kernel binary_dense(const TensorType& x, const TensorType& w) {
  require_rank("the input", x, 2);
  require_rank("the weights", w, 2);
  const Expr words = common_extent("the inner extents", x.shape[1], w.shape[1]);
  const Shape shape{x.shape[0], w.shape[0]};
  KernelBuilder k("binary_dense");
  const Operand in = k.input("x", {x.dtype, {shape[0], words}});
  const Operand weight = k.input("w", {w.dtype, {shape[1], words}});
  const Operand unlike = k.sum("unlike", shape, {words}, [&](const Index& i, const Index& r) {
    const Expr differences = binary(Op::bit_xor, in({i[0], r[0]}), weight({i[1], r[0]}));
    return cast(DType::i32, unary(Op::popcount, differences));
  });
  return k.finish({k.map("y", shape, [&](const Index& i) {
    return cast(DType::f32, words * 8 * byte_size(x.dtype)) - cast(DType::f32, unlike(i)) * 2.0;
  })});
}

Kernel bitpack(const TensorType& x, int64_t bits, size_t axis, size_t plane_axis, DType word) {
  if (!is_unsigned(word)) throw InputError("words must be unsigned, not {}", to_string(word));
  if (bits < 1 || bits > 8 * byte_size(x.dtype)) {
    throw InputError("{} does not have {} bit planes", to_string(x.dtype), bits);
  }
  const int64_t width = 8 * byte_size(word);
  const Shape shape = inserted(in_words(x, axis, width), plane_axis, bits);
  KernelBuilder k("bitpack");
  const Operand in = k.input("x", x);
  return k.finish({k.sum("y", shape, {width}, [&](const Index& i, const Index& r) {
    const Index position = without(i, plane_axis);
    const Expr value = in(with(position, axis, position[axis] * width + r[0]));
    const Expr bit = binary(Op::shift_right, value, cast(x.dtype, i[plane_axis])) & like(value, 1);
    return at_position(cast(word, bit), r[0]);
  })});
}

}  // namespace hone::ops
