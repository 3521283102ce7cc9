#include "compiler/ops/encoded.h"

#include <algorithm>

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

Expr u32(int64_t value) { return integer_constant(DType::u32, value); }
Expr i32(int64_t value) { return integer_constant(DType::i32, value); }

/// Code number `number` of a row of bytes, as a `u32`.
Expr code_at(const Operand& bytes, const Index& row, const Expr& number, int64_t bits) {
  const int64_t in_byte = 8 / bits;
  const Expr byte = cast(DType::u32, bytes(joined(row, {number / in_byte})));
  return binary(Op::shift_right, byte, cast(DType::u32, number % in_byte * bits)) &
         u32((1 << bits) - 1);
}

/// A run's element `k` is in byte `k / quarter()` of its word. So the words of x are made from four
/// contiguous pieces of it, and one mask takes the four codes that go with such a word from a word
/// of the matrix.
struct Run {
  int64_t length;
  int64_t bits;

  static Run in_block(int64_t block, int64_t bits) { return {std::min<int64_t>(block, 32), bits}; }

  int64_t quarter() const { return length / 4; }
  int64_t words() const { return length * bits / 32; }
};

class EncodedProduct {
 public:
  EncodedProduct(Emitter& graph, const Value& x, const EncodedMatrix& matrix)
      : graph_(graph),
        x_(x),
        matrix_(matrix),
        bits_(matrix.bits),
        run_(Run::in_block(matrix.block, bits_)),
        batch_(part(x.type.shape, 0, x.type.shape.size() - 1)),
        rows_(matrix.codes.type.shape[0]),
        runs_{matrix.codes.type.shape[1], matrix.block / run_.length} {}

  Value of_floats() const {
    KernelBuilder k("encoded_matmul");
    const Operand x = k.input("x", x_.type);
    std::vector<Value> args{x_};
    const Inputs w = add_inputs(k, args);
    const Operand padded = k.map("padded", joined(batch_, {runs_[0] * matrix_.block}),
                                 [&](const Index& i) { return element_of(x, i); });
    const Operand sum = k.sum(
        "acc", joined(batch_, {rows_}), joined(runs_, {run_.words(), 4, 8 / bits_}),
        [&](const Index& i, const Index& r) {
          const Expr& word = r[2];
          const Expr& byte = r[3];
          const Expr& plane = r[4];
          const Index block{i.back(), r[0]};
          const Expr bits = binary(Op::shift_right, w.words({i.back(), r[0], r[1], word}),
                                   cast(DType::u32, 8 * byte + bits_ * plane));
          const Expr code = cast(DType::f32, bitcast(DType::i32, bits & u32((1 << bits_) - 1)));
          const Expr scale = cast(DType::f32, w.scales(block));
          // A power of two times the scale is exact, so the one rounding is that of the other form.
          const Expr weight = w.zero_points
                                  ? (code - cast(DType::f32, (*w.zero_points)(block))) * scale
                                  : code * scale + scale * static_cast<double>(-middle());
          const Expr position = start_of(r) + word + plane * run_.words() + byte * run_.quarter();
          return cast(DType::f32, padded(with(i, batch_.size(), position))) * weight;
        });
    return graph_.call(k.finish({k.converted(sum, x.dtype())}), args);
  }

  Value of_bytes() const {
    std::vector<Value> args = quantize_x();
    KernelBuilder k("encoded_matmul");
    const Operand x = k.input("x", args[0].type);
    const Operand x_scales = k.input("x_scales", args[1].type);
    const Operand offsets = k.input("offsets", args[2].type);
    const Inputs w = add_inputs(k, args);
    const Operand sum =
        k.sum("acc", joined(batch_, {rows_}), runs_, [&](const Index& i, const Index& r) {
          const Index run = joined(part(i, 0, batch_.size()), r);
          const Index block{i.back(), r[0]};
          Expr total = w.zero_points ? offsets(run) * cast(DType::i32, (*w.zero_points)(block))
                                     : offsets(run);
          for (int64_t word = 0; word < run_.words(); ++word) {
            for (int64_t plane = 0; plane < 8 / bits_; ++plane) {
              Expr codes = w.words({i.back(), r[0], r[1], word});
              if (plane > 0) codes = binary(Op::shift_right, codes, u32(bits_ * plane));
              if (bits_ < 8) codes = codes & u32(0x01010101 * ((int64_t{1} << bits_) - 1));
              total = total + dot4(codes, x(joined(run, {word + plane * run_.words()})));
            }
          }
          return cast(DType::f32, total) * (x_scales(run) * cast(DType::f32, w.scales(block)));
        });
    return graph_.call(k.finish({k.converted(sum, x_.type.dtype)}), args);
  }

 private:
  struct Inputs {
    Operand words;
    Operand scales;
    std::optional<Operand> zero_points;
  };

  int64_t middle() const { return int64_t{1} << (bits_ - 1); }
  Expr start_of(const Index& run) const { return run[0] * matrix_.block + run[1] * run_.length; }

  /// Zero past the end.
  static Expr element_of(const Operand& x, const Index& i) {
    return select(less(i.back(), x.shape().back()), x(i), integer_constant(x.dtype(), 0));
  }

  Inputs add_inputs(KernelBuilder& k, std::vector<Value>& args) const {
    const auto add = [&](const char* name, const Value& value) {
      args.push_back(value);
      return k.input(name, value.type);
    };
    const Shape blocks{rows_, runs_[0]};
    Inputs inputs{add("words", arrange_codes(graph_, matrix_.codes, bits_)),
                  add("scales", narrowest(graph_, matrix_.scales, blocks))};
    if (matrix_.zero_points)
      inputs.zero_points = add("zero_points", graph_.reshape(*matrix_.zero_points, blocks));
    return inputs;
  }

  /// For each run: its bytes, their scale, and what a zero point adds to their products. That is
  /// for the middle code, or else for each unit of the matrix's own zero points.
  std::vector<Value> quantize_x() const {
    KernelBuilder k("quantize_runs");
    const Operand x = k.input("x", x_.type);
    const Shape shape = joined(batch_, runs_);
    const auto at = [&](const Index& run, const Expr& k_in_run) {
      return cast(DType::f32,
                  element_of(x, joined(part(run, 0, batch_.size()),
                                       {start_of(from(run, batch_.size())) + k_in_run})));
    };
    const Operand top =
        k.reduce("top", shape, Combiner::max, {run_.length},
                 [&](const Index& i, const Index& r) { return unary(Op::abs, at(i, r[0])); });
    const Operand scales =
        k.map("scales", shape, [&](const Index& i) { return top(i) * (1.0 / 127); });
    const Operand inverse = k.map("inverse", shape, [&](const Index& i) { return 127.0 / top(i); });
    const Operand packed = k.map("words", joined(shape, {run_.quarter()}), [&](const Index& i) {
      // Adding 1.5 * 2^23 leaves the nearest integer in the low bits. A run of zeros makes NaNs,
      // whose low bits are 0.
      const Index run = part(i, 0, shape.size());
      Expr word;
      for (int64_t byte = 0; byte < 4; ++byte) {
        const Expr code =
            bitcast(DType::i32,
                    at(run, i.back() + byte * run_.quarter()) * inverse(run) + 12582912.0) &
            i32(0xff);
        word = byte == 0 ? code : word | binary(Op::shift_left, code, i32(8 * byte));
      }
      return word;
    });
    const Expr factors = u32(0x01010101 * (matrix_.zero_points ? 1 : middle()));
    const Operand total =
        k.sum("total", shape, {run_.quarter()},
              [&](const Index& i, const Index& r) { return dot4(factors, packed(joined(i, r))); });
    const Operand offsets = k.map("offsets", shape, [&](const Index& i) { return -total(i); });
    return graph_.call_all(k.finish({packed, scales, offsets}), {x_});
  }

  Emitter& graph_;
  const Value& x_;
  const EncodedMatrix& matrix_;
  int64_t bits_;
  Run run_;
  Shape batch_;
  Expr rows_;
  Shape runs_;  ///< The blocks, and the runs in each.
};

}  // namespace

Value narrowest(Emitter& graph, const Value& scales, const Shape& shape) {
  const Tensor* wide = graph.tensor_of(scales);
  for (const DType dtype : {DType::f16, DType::bf16}) {
    if (wide == nullptr || wide->dtype() != DType::f32) break;
    const auto fits = [&](float scale) { return round_to(dtype, scale) == scale; };
    if (!std::ranges::all_of(wide->elements<float>(), fits)) continue;
    const Tensor narrow(dtype, wide->shape());
    for (int64_t i = 0; i < narrow.element_count(); ++i) narrow.set_float(i, wide->get_float(i));
    return graph.reshape(graph.constant(narrow), shape);
  }
  return graph.reshape(scales, shape);
}

Value unpack_codes(Emitter& graph, const Value& packed, int64_t bits, const Expr& count) {
  KernelBuilder k("unpack_codes");
  const Operand bytes = k.input("bytes", packed.type);
  const Operand codes = k.map("codes", {bytes.shape()[0], count}, [&](const Index& i) {
    return cast(DType::u8, code_at(bytes, {i[0]}, i[1], bits));
  });
  return graph.call(k.finish({codes}), {packed});
}

Value arrange_codes(Emitter& graph, const Value& codes, int64_t bits) {
  const Shape& shape = codes.type.shape;
  const int64_t block = shape[2].as_integer().value() * 8 / bits;
  const Run run = Run::in_block(block, bits);
  KernelBuilder k("arrange_codes");
  const Operand bytes = k.input("codes", codes.type);
  const Operand arranged =
      k.map("words", {shape[0], shape[1], block / run.length, run.words()}, [&](const Index& i) {
        Expr word = u32(0);
        for (int64_t byte = 0; byte < 4; ++byte) {
          for (int64_t plane = 0; plane < 8 / bits; ++plane) {
            const Expr number =
                i[2] * run.length + i[3] + plane * run.words() + byte * run.quarter();
            const Expr code = code_at(bytes, {i[0], i[1]}, number, bits);
            word = word | binary(Op::shift_left, code, u32(8 * byte + bits * plane));
          }
        }
        return word;
      });
  return graph.call(k.finish({arranged}), {codes});
}

Expr arranged_code(const Operand& words, const Expr& row, const Expr& k, int64_t bits) {
  const Run run{words.shape()[3].as_integer().value() * 32 / bits, bits};
  const Expr& runs = words.shape()[2];
  const Expr word = words({row, k / (runs * run.length), k / run.length % runs, k % run.words()});
  const Expr byte = k % run.length / run.quarter();
  const Expr plane = k % run.quarter() / run.words();
  return binary(Op::shift_right, word, cast(DType::u32, 8 * byte + bits * plane)) &
         u32((1 << bits) - 1);
}

Value encoded_matmul(Emitter& graph, const Value& x, const EncodedMatrix& matrix,
                     bool quantizes_x) {
  require_rank_at_least("the input", x.type, 1);
  require_float("the input", x.type);
  require_float("the scales", matrix.scales.type);
  const EncodedProduct product(graph, x, matrix);
  const bool has_whole_zeros = !matrix.zero_points || is_integer(matrix.zero_points->type.dtype);
  return quantizes_x && has_whole_zeros ? product.of_bytes() : product.of_floats();
}

}  // namespace hone::ops
