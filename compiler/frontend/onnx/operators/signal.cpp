// Windows, Fourier transforms and mel filters.

#include <numbers>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/fourier.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Operands = std::vector<Operand>;

/// a0 - a1 cos(x) + a2 cos(2x), for x from 0 to 2 pi.
Value cosine_window(NodeImport& n, double a0, double a1, double a2) {
  const Expr size = cast(DType::i64, n.scalar(0));
  const Expr period = cast(DType::f32, n.flag("periodic", true) ? size : size - 1);
  const DType dtype = n.dtype("output_datatype", DType::f32);
  const auto element = [&](const Index& i) {
    const Expr x = cast(DType::f32, i[0]) * (2 * std::numbers::pi) / period;
    return cast(dtype, a0 - unary(Op::cos, x) * a1 + unary(Op::cos, x * 2.0) * a2);
  };
  return n.graph().call(generate(n.kernel_name(), {size}, element), {});
}

/// The first input, whose last axis has a real part and perhaps an imaginary one.
Value signal_of(NodeImport& n) {
  require_float("the signal", n.type());
  require_rank_at_least("the signal", n.type(), 2);
  if (n.shape().back() != 1 && n.shape().back() != 2)
    throw InputError("the signal's last extent must be 1 or 2");
  return n.input();
}

/// Transforms [parts, length, columns...]. The result is [2, bins, columns...].
Value transform(Emitter& graph, const Value& x, bool is_onesided, bool is_inverse) {
  const Shape& shape = x.type.shape;
  const Expr bins = is_onesided ? graph.size(shape[1] / 2 + 1) : shape[1];
  const Value columns = graph.reshape(x, {shape[0], shape[1], element_count(from(shape, 2))});
  return graph.reshape(fourier_transform(graph, columns, bins, is_inverse),
                       joined({2, bins}, from(shape, 2)));
}

Value dft(NodeImport& n) {
  Emitter& graph = n.graph();
  const Value x = signal_of(n);
  const std::optional<int64_t> named = n.opset() < 20   ? n.integer("axis", 1)
                                       : n.has_input(2) ? n.scalar(2).as_integer()
                                                        : -2;
  if (!named) throw InputError("the axis must be known when compiling");
  const size_t axis = normalize_axis(*named, n.rank());
  if (axis + 1 == n.rank()) throw InputError("the last axis cannot be transformed");
  const bool is_inverse = n.flag("inverse");
  const bool is_onesided = n.flag("onesided");
  const bool is_mirrored = is_inverse && is_onesided;  // Half a spectrum gives a real signal.
  const Expr& given = n.shape()[axis];
  const Expr length = graph.size(n.has_input(1) ? cast(DType::i64, n.scalar(1))
                                 : is_mirrored  ? (given - 1) * 2
                                                : given);
  const Shape others = without(part(n.shape(), 0, n.rank() - 1), axis);

  const auto padded = [&](const Operands& in, const Index& i) {
    const Expr place = is_mirrored ? minimum(i[1], length - i[1]) : i[1];
    const Expr value = widen(in[0](joined(inserted(from(i, 2), axis, place), {i[0]})));
    const Expr mirrored = select(not_equal(place, i[1]) & equal(i[0], 1), -value, value);
    return select(less(place, given), is_mirrored ? mirrored : value, like(value, 0));
  };
  const Value spectrum = transform(
      graph, compute(graph, "signal", {x}, joined({n.shape().back(), length}, others), padded),
      is_onesided && !is_inverse, is_inverse);
  const auto element = [&](const Operands& in, const Index& i) {
    const Expr value = in[0](joined({i.back(), i[axis]}, without(part(i, 0, i.size() - 1), axis)));
    return cast(x.type.dtype, is_inverse ? value / cast(value->dtype, length) : value);
  };
  const Shape shape = joined(inserted(others, axis, spectrum.type.shape[1]), {is_mirrored ? 1 : 2});
  return compute(graph, "spectrum", {spectrum}, shape, element);
}

Value stft(NodeImport& n) {
  Emitter& graph = n.graph();
  require_float("the signal", n.type());
  // PyTorch leaves a real signal's last axis out.
  std::vector<Value> args{n.rank() == 2 ? graph.reshape(n.input(), joined(n.shape(), {1}))
                                        : signal_of(n)};
  require_rank("the signal", args[0].type, 3);
  const Shape shape = args[0].type.shape;
  if (n.has_input(2)) require_rank("the window", n.type(2), 1);
  Expr length = n.has_input(2) ? n.shape(2)[0] : shape[1];
  if (n.has_input(3)) {
    const Expr stated = cast(DType::i64, n.scalar(3));
    if (!n.has_input(2)) length = graph.size(stated);
    graph.require(equal(stated, length), "STFT's window must be as long as a frame");
  }
  if (n.has_input(2)) args.push_back(n.input(2));
  const Expr step = graph.size(cast(DType::i64, n.scalar(1)));
  graph.require(less(0, step) & less_equal(length, shape[1]),
                "STFT needs a step above 0, and a signal of at least one frame");
  const Expr count = graph.size((shape[1] - length) / step + 1);

  const auto frame = [&](const Operands& in, const Index& i) {
    const Expr value = widen(in[0]({i[2], i[3] * step + i[1], i[0]}));
    return in.size() > 1 ? value * widen(in[1]({i[1]})) : value;
  };
  const Value frames = compute(graph, "frames", args, {shape[2], length, shape[0], count}, frame);
  const Value spectra = transform(graph, frames, n.flag("onesided", true), false);
  return convert(graph, permute(graph, spectra, {2, 3, 1, 0}), n.type().dtype);
}

/// Triangles between whole bins, which are evenly spaced in mels.
Value mel_weights(NodeImport& n) {
  const auto whole = [&](size_t input) { return cast(DType::i64, n.scalar(input)); };
  const auto real = [](const Expr& x) { return cast(DType::f64, x); };
  const auto mel = [&](size_t input) { return log1p(real(n.scalar(input)) / 700.0); };
  const DType dtype = n.dtype("output_datatype", DType::f32);
  const auto bin_of = [&](const Index& i) {
    const Expr hertz = expm1(mel(3) + (mel(4) - mel(3)) * real(i[0]) / real(whole(0) + 2)) * 700.0;
    return floor(real(whole(1) + 1) * hertz / real(whole(2)));
  };
  const Expr filters = n.graph().size(whole(0));
  const Value edges = n.graph().call(generate("mel_edges", {filters + 2}, bin_of), {});
  const auto weight = [&](const Operands& in, const Index& i) {
    const Expr bin = real(i[0]);
    const Expr low = in[0]({i[1]});
    const Expr centre = in[0]({i[1] + 1});
    const Expr high = in[0]({i[1] + 2});
    const Expr slope =
        select(less(bin, centre), (bin - low) / (centre - low), (high - bin) / (high - centre));
    return cast(dtype, select(equal(bin, centre), like(bin, 1), maximum(slope, like(bin, 0))));
  };
  return compute(n.graph(), "mel_weights", {edges}, {whole(1) / 2 + 1, filters}, weight);
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  table["HannWindow"] = [](NodeImport& n) { return cosine_window(n, 0.5, 0.5, 0); };
  table["BlackmanWindow"] = [](NodeImport& n) { return cosine_window(n, 0.42, 0.5, 0.08); };
  table["HammingWindow"] = [](NodeImport& n) {
    if (n.opset() < 29) return cosine_window(n, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0);
  };
  table["DFT"] = dft;
  table["STFT"] = stft;
  table["MelWeightMatrix"] = mel_weights;
}

}  // namespace hone::onnx
