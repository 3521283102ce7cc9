#include "compiler/ops/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <optional>

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/loop.h"
#include "compiler/ops/movement.h"

namespace hone::ops {
namespace {

/// A pass costs each element a product with so many others, and a trip through memory.
constexpr int64_t usual_radix = 16;
/// Past this, the three transforms of a convolution are cheaper than a prime's own pass.
constexpr int64_t greatest_radix = 128;

struct Complex {
  Expr real;
  Expr imaginary;

  Complex operator*(const Complex& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  Expr part(const Expr& which) const { return select(equal(which, 0), real, imaginary); }
};

Complex element_of(const Operand& x, const Expr& place, const Expr& column) {
  const Expr real = x({0, place, column});
  return {real, x.shape()[0] == 1 ? like(real, 0) : x({1, place, column})};
}

/// exp(-2 pi i steps / period), or its conjugate. The sine of a half turn is exactly 0, as in
/// the transform of real data.
Complex root_of_unity(DType dtype, const Expr& steps, const Expr& period, bool is_inverse) {
  // Those of a fixed period are computed when compiling, unless their table is huge.
  const DType wide = period.as_integer() ? DType::f64 : dtype;
  const Expr rest = steps % period;
  const Expr angle = cast(wide, select(less(period, rest * 2), rest - period, rest)) /
                     cast(wide, period) *
                     (is_inverse ? 2 * std::numbers::pi : -2 * std::numbers::pi);
  const Expr sine = select(equal(rest * 2, period), like(angle, 0), unary(Op::sin, angle));
  return {cast(dtype, unary(Op::cos, angle)), cast(dtype, sine)};
}

/// Factors of the length, or nothing if one would be too large.
std::optional<std::vector<int64_t>> radices_of(int64_t length) {
  if (length <= 2 * usual_radix) return std::vector{length};
  std::vector<int64_t> radices;
  for (int64_t prime = greatest_radix; prime >= 2; --prime) {
    const auto divides = [&](int64_t factor) { return prime % factor == 0 && factor < prime; };
    if (std::ranges::any_of(std::array{2, 3, 5, 7, 11}, divides)) continue;
    for (; length % prime == 0; length /= prime) {
      const auto fits = std::ranges::find_if(
          radices, [&](int64_t radix) { return radix * prime <= usual_radix; });
      (fits == radices.end() ? radices.emplace_back(1) : *fits) *= prime;
    }
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

/// Stockham's pass, as a batch of small matrix products. It joins each `radix` transforms of length
/// `done` into one, and computes the first `kept` of its `radix` stretches of frequencies.
Value join_transforms(Emitter& graph, const Value& x, int64_t done, int64_t radix, int64_t kept,
                      const Expr& width, bool is_inverse) {
  const DType dtype = x.type.dtype;
  const Expr& parts = x.type.shape[0];
  const auto factor = [&](const Index& i) {
    const Complex root =
        root_of_unity(dtype, i[4] * (i[1] * done + i[2]), done * radix, is_inverse);
    return select(equal(i[3], 0), root.part(i[0]), Complex{-root.imaginary, root.real}.part(i[0]));
  };
  const Value table = graph.call(generate("twiddles", {2, kept, done, parts, radix}, factor), {});
  KernelBuilder k("fourier");
  const Operand in = k.input("x", {dtype, {parts, done, radix, width}});
  const Operand twiddles = k.input("twiddles", table.type);
  const auto term = [&](const Index& i, const Index& r) {
    return twiddles({i[0], i[1], i[2], r[0], r[1]}) * in({r[0], i[2], r[1], i[3]});
  };
  return graph.call(k.finish({k.sum("y", {2, kept, done, width}, {parts, radix}, term)}),
                    {graph.reshape(x, in.shape()), table});
}

Value transform_by_radices(Emitter& graph, Value x, const std::vector<int64_t>& radices,
                           int64_t bins, bool is_inverse) {
  const Shape shape = x.type.shape;
  int64_t done = 1;
  for (const int64_t radix : radices) {
    const int64_t left = shape[1]->integer / done / radix;
    const int64_t kept = left == 1 ? (bins + done - 1) / done : radix;
    x = join_transforms(graph, x, done, radix, kept, shape[2] * left, is_inverse);
    done *= kept;
  }
  x = graph.reshape(x, {2, done, shape[2]});
  return done == bins ? x : graph.call(narrow(x.type, 1, 0, bins), {x});
}

/// For complex data of the length 2 ^ `bits`, which only a call knows.
Value transform_by_halves(Emitter& graph, const Value& x, const Expr& bits, bool is_inverse) {
  const Expr& length = x.type.shape[1];
  return repeat(graph, {bits, {x}}, [&](const Turn& turn) -> Results {
    const Expr done = binary(Op::shift_left, 1, graph.element(turn.number));
    const Expr left = length / (done * 2);
    const auto element = [&](const std::vector<Operand>& in, const Index& i) {
      const Expr bin = i[1] / left;
      const Expr first = bin % done * left * 2 + i[1] % left;
      const Complex odd = root_of_unity(x.type.dtype, bin, done * 2, is_inverse) *
                          element_of(in[0], (first + left) % length, i[2]);
      return in[0]({i[0], first % length, i[2]}) + odd.part(i[0]);
    };
    return compute(graph, "butterflies", turn.carried, x.type.shape, element);
  })[0];
}

/// The least `bits` for which 2 ^ `bits` is at least `count`.
Expr bits_for(Emitter& graph, const Expr& count) {
  if (const auto known = count.as_integer())
    return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(*known - 1)));
  KernelBuilder k("bits");
  const Operand bits = k.sum("y", {}, {62}, [&](const Index&, const Index& r) {
    return cast(DType::i64, less(binary(Op::shift_left, 1, r[0]), count));
  });
  return graph.size(graph.element(graph.call(k.finish({bits}), {})));
}

/// Bluestein's algorithm: a convolution with a chirp, at a length that is a power of two.
Value transform_by_convolution(Emitter& graph, const Value& x, const Expr& bins, bool is_inverse) {
  const DType dtype = x.type.dtype;
  const Expr& length = x.type.shape[1];
  const Expr& columns = x.type.shape[2];
  const Expr bits = bits_for(graph, fold_literals(length * 2 - 1));
  const Expr padded = graph.size(binary(Op::shift_left, 1, bits));
  const auto transform = [&](const Value& data, bool backward) {
    return bits.as_integer() ? fourier_transform(graph, data, padded, backward)
                             : transform_by_halves(graph, data, bits, backward);
  };
  const Value chirp = graph.call(
      generate("chirp", {2, length, 1},
               [&](const Index& i) {
                 return root_of_unity(dtype, i[1] * i[1], length * 2, is_inverse).part(i[0]);
               }),
      {});
  using Operands = std::vector<Operand>;
  const Expr zero = integer_constant(dtype, 0);
  const auto signal = [&](const Operands& in, const Index& i) {
    const Complex product = element_of(in[0], i[1], i[2]) * element_of(in[1], i[1], 0);
    return select(less(i[1], length), product.part(i[0]), zero);
  };
  const auto filter = [&](const Operands& in, const Index& i) {
    const Expr distance = minimum(i[1], padded - i[1]);
    const Complex wave = element_of(in[0], distance, 0);
    return select(less(distance, length), Complex{wave.real, -wave.imaginary}.part(i[0]), zero);
  };
  const auto product = [&](const Operands& in, const Index& i) {
    return (element_of(in[0], i[1], i[2]) * element_of(in[1], i[1], 0)).part(i[0]);
  };
  const auto scaled = [&](const Operands& in, const Index& i) {
    const Expr value = product(in, i) / cast(dtype, padded);
    if (x.type.shape[0] != 1) return value;
    // Rounding would give these real bins of real data a phase of either sign.
    return select(equal(i[0], 1) & (equal(i[1], 0) | equal(i[1] * 2, length)), zero, value);
  };
  const Shape shape{2, padded, columns};
  const Value a = transform(compute(graph, "modulate", {x, chirp}, shape, signal), false);
  const Value b = transform(compute(graph, "mirror", {chirp}, {2, padded, 1}, filter), false);
  const Value convolved = transform(compute(graph, "multiply", {a, b}, shape, product), true);
  return compute(graph, "demodulate", {convolved, chirp}, {2, bins, columns}, scaled);
}

}  // namespace

Value fourier_transform(Emitter& graph, const Value& x, const Expr& bins, bool is_inverse) {
  graph.require(less(0, x.type.shape[1]), "a Fourier transform needs at least one point");
  const std::optional<int64_t> length = x.type.shape[1].as_integer();
  const std::optional<std::vector<int64_t>> radices = length ? radices_of(*length) : std::nullopt;
  if (!radices) return transform_by_convolution(graph, x, bins, is_inverse);
  return transform_by_radices(graph, x, *radices, graph.size(bins)->integer, is_inverse);
}

}  // namespace hone::ops
