// ONNX's quantised operators, and those that ONNX Runtime's quantiser adds in its own domain.

#include "compiler/frontend/onnx/operators/quantized.h"

#include "compiler/frontend/onnx/operators/encoded.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "compiler/kernel/nearest_code.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Quantization quantization_of(NodeImport& n) {
  return {n.type(1), n.optional_type(2), n.integer("axis", 1), n.integer("block_size", 0)};
}

std::vector<Value> quantize_linear(NodeImport& n) {
  n.ignore("saturate");  // It applies only to 8-bit floats, which are refused.
  const DType dtype = n.dtype("output_dtype", n.has_input(2) ? n.type(2).dtype : DType::u8);
  const DType precision = n.dtype("precision", n.type(1).dtype);
  return n.run(
      quantize(n.type(), quantization_of(n), dtype, is_float(precision) ? precision : DType::f32));
}

Value dequantize_linear(NodeImport& n) {
  if (const std::optional<Value> decoded = dequantize_encoded(n)) return *decoded;
  const DType dtype = n.dtype("output_dtype", n.type(1).dtype);
  return n.run(dequantize(n.type(), quantization_of(n), dtype))[0];
}

/// The codes, their scale and their zero point.
std::vector<Value> quantize_by_range(Emitter& graph, const Value& x) {
  const std::vector<Value> chosen = graph.call_all(choose_quantization(x.type), {x});
  const Kernel kernel = quantize(x.type, {chosen[0].type, chosen[1].type}, DType::u8, DType::f32);
  return {graph.call(kernel, {x, chosen[0], chosen[1]}), chosen[0], chosen[1]};
}

/// A scale or zero point, made to broadcast along the axis that has `axes_after` others after it.
Value parameter(NodeImport& n, size_t input, size_t axes_after = 0) {
  const Shape& shape = n.shape(input);
  if (element_count(shape) == 1) return n.graph().reshape(n.input(input), {});
  if (shape.size() > 1) return n.input(input);
  return n.graph().reshape(n.input(input), joined(shape, Shape(axes_after, 1)));
}

/// The codes less their zero point, as `i32`.
Value centred(Emitter& graph, const Value& codes, const std::optional<Value>& zero_point) {
  if (!zero_point) return convert(graph, codes, DType::i32);
  return apply(graph, "centre", {codes, *zero_point},
               [](const Index& x) { return cast(DType::i32, x[0]) - cast(DType::i32, x[1]); });
}

Value centred(NodeImport& n, size_t input, size_t zero_point, size_t axes_after = 0) {
  return centred(
      n.graph(), n.input(input),
      n.has_input(zero_point) ? std::optional(parameter(n, zero_point, axes_after)) : std::nullopt);
}

/// The input that is followed by its scale and zero point, as `f32`.
Value real_input(NodeImport& n, size_t input) {
  return apply(n.graph(), "dequantize", {centred(n, input, input + 2), parameter(n, input + 1)},
               [](const Index& x) { return cast(DType::f32, x[0]) * cast(DType::f32, x[1]); });
}

/// The product of `factors`, quantised by the input `scale` and the zero point after it.
Value requantize(NodeImport& n, std::vector<Value> factors, size_t scale, size_t axes_after = 0) {
  const size_t count = factors.size();
  const bool has_zero_point = n.has_input(scale + 1);
  factors.push_back(parameter(n, scale, axes_after));
  if (has_zero_point) factors.push_back(parameter(n, scale + 1, axes_after));
  return apply(n.graph(), "requantize", factors, [&](Index x) {
    for (Expr& element : x) element = cast(DType::f32, element);
    Expr multiplier = like(x[0], 1);
    for (size_t k = 1; k < count; ++k) multiplier = multiplier * x[k];
    const Expr steps = nearest_code(x[0] * (multiplier / x[count]));
    return has_zero_point ? cast(n.type(scale + 1).dtype, steps + x.back())
                          : cast(n.type().dtype, steps);
  });
}

Value multiply(NodeImport& n, const Value& a, const Value& b) {
  return n.graph().call(matmul(a.type, b.type), {a, b});
}

/// The filter's zero point may be one for each output channel.
Value convolve_integers(NodeImport& n, size_t x_zero, size_t w, size_t w_zero, size_t bias) {
  const Convolution options = convolution_of(n, n.type(0), n.type(w));
  std::vector<Value> args{centred(n, 0, x_zero, n.rank() - 2), centred(n, w, w_zero, n.rank() - 1)};
  if (n.has_input(bias)) args.push_back(n.input(bias));
  return convolve(n.graph(), args, options);
}

Value quantized_conv(NodeImport& n) {
  const Value sum = convolve_integers(n, 2, 3, 5, 8);
  const size_t spatial = n.rank() - 2;
  return requantize(n, {sum, parameter(n, 1, spatial), parameter(n, 4, spatial)}, 6, spatial);
}

Value quantized_gemm(NodeImport& n) {
  const Gemm options{n.flag("transA"), n.flag("transB"), 1, 1, n.optional_type(6)};
  std::vector<Value> args{centred(n, 0, 2), centred(n, 3, 5, options.transpose_b ? 1 : 0)};
  if (options.c) args.push_back(n.input(6));
  const Value sum = n.graph().call(gemm(args[0].type, args[1].type, options), args);
  const Value scale = apply(n.graph(), "scale", {parameter(n, 1), parameter(n, 4)},
                            [&](const Index& x) { return x[0] * x[1] * n.real("alpha", 1); });
  if (n.has_input(7)) return requantize(n, {sum, scale}, 7);
  return apply(n.graph(), Op::mul, convert(n.graph(), sum, DType::f32), scale);
}

/// The product of two tensors of centred codes, as floats.
Value scaled_product(Emitter& graph, const Value& a, const Value& b, const Value& a_scale,
                     const Value& b_scale) {
  const Value sums = graph.call(matmul(a.type, b.type), {a, b});
  return apply(graph, "scale", {sums, a_scale, b_scale}, [](const Index& x) {
    const Expr scale = widen(x[1]) * widen(x[2]);
    return cast(x[1]->dtype, cast(scale->dtype, x[0]) * scale);
  });
}

Value with_bias(NodeImport& n, const Value& x, size_t bias) {
  return n.has_input(bias) ? apply(n.graph(), Op::add, x, n.input(bias)) : x;
}

/// These dequantise their first input, work on floats, and quantise by the next two.
void add_float_operators(OperatorTable& table) {
  const auto add = [&](const std::string& name, const auto& work) {
    table["com.microsoft.QLinear" + name] = [=](NodeImport& n) {
      return requantize(n, {work(n, real_input(n, 0))}, 3);
    };
  };
  add("Sigmoid", [](NodeImport& n, const Value& x) {
    return n.graph().call(activation("sigmoid", x.type, sigmoid), {x});
  });
  add("LeakyRelu", [](NodeImport& n, const Value& x) {
    const auto leaky = [&](const Expr& e) { return leaky_relu(e, like(e, n.real("alpha", 0.01))); };
    return n.graph().call(activation("leaky_relu", x.type, leaky), {x});
  });
  add("Softmax", [](NodeImport& n, const Value& x) {
    const size_t axis = n.axis(-1);
    const auto axes = n.integer("opset") < 13 ? axes_from(axis, n.rank()) : std::vector{axis};
    return n.graph().call(softmax(x.type, axes), {x});
  });
  add("AveragePool", [](NodeImport& n, const Value& x) {
    n.require_default("channels_last", 0);
    return average_pool_of(n, x);
  });
  add("GlobalAveragePool", [](NodeImport& n, const Value& x) {
    n.require_default("channels_last", 0);
    require_rank_at_least("the input", x.type, 2);
    return reduce(n.graph(), Reduction::mean, x, from(first_axes(n.rank()), 2), true);
  });
}

Value quantized_concat(NodeImport& n) {
  std::vector<Value> parts;
  for (size_t input = 2; input < std::max<size_t>(n.input_count(), 3); input += 3)
    parts.push_back(requantize(n, {real_input(n, input)}, 0));
  return concatenate(n.graph(), parts, normalize_axis(n.integer("axis"), n.shape(2).size()));
}

Value quantized_where(NodeImport& n) {
  const Value chosen = apply(n.graph(), "where", {n.input(), real_input(n, 1), real_input(n, 4)},
                             [](const Index& x) { return select(x[0], x[1], x[2]); });
  return requantize(n, {chosen}, 7);
}

}  // namespace

Value multiply_dynamically(Emitter& graph, const Value& x, const Value& codes, const Value& scale,
                           const std::optional<Value>& zero_point) {
  const std::vector<Value> own = quantize_by_range(graph, x);
  const Value a = centred(graph, own[0], own[2]);
  return scaled_product(graph, a, centred(graph, codes, zero_point), own[1], scale);
}

void add_quantized_operators(OperatorTable& table) {
  add_float_operators(table);
  table["QuantizeLinear"] = table["com.microsoft.QuantizeLinear"] = quantize_linear;
  table["DequantizeLinear"] = table["com.microsoft.DequantizeLinear"] = dequantize_linear;
  table["DynamicQuantizeLinear"] = [](NodeImport& n) {
    return quantize_by_range(n.graph(), n.input());
  };
  table["MatMulInteger"] = [](NodeImport& n) {
    const Value a = centred(n, 0, 2, 1);
    return multiply(n, a, centred(n, 1, 3));
  };
  table["QLinearMatMul"] = [](NodeImport& n) {
    const Value a = centred(n, 0, 2, 1);
    return requantize(n, {multiply(n, a, centred(n, 3, 5)), parameter(n, 1, 1), parameter(n, 4)}, 6,
                      1);
  };
  table["ConvInteger"] = [](NodeImport& n) { return convolve_integers(n, 2, 1, 3, 4); };
  table["QLinearConv"] = quantized_conv;
  table["com.microsoft.QGemm"] = quantized_gemm;
  table["com.microsoft.QLinearConcat"] = quantized_concat;
  table["com.microsoft.QLinearWhere"] = quantized_where;
  table["com.microsoft.DynamicQuantizeMatMul"] = [](NodeImport& n) {
    return with_bias(
        n, multiply_dynamically(n.graph(), n.input(0), n.input(1), n.input(2), n.optional_input(3)),
        4);
  };
  table["com.microsoft.MatMulIntegerToFloat"] = [](NodeImport& n) {
    const Value a = centred(n, 0, 4);
    const Value b = centred(n, 1, 5);
    return with_bias(n, scaled_product(n.graph(), a, b, n.input(2), n.input(3)), 6);
  };
  for (const Op op : {Op::add, Op::mul}) {
    table[op == Op::add ? "com.microsoft.QLinearAdd" : "com.microsoft.QLinearMul"] =
        [=](NodeImport& n) {
          const Value a = real_input(n, 0);
          return requantize(n, {apply(n.graph(), op, a, real_input(n, 3))}, 6);
        };
  }
}

}  // namespace hone::onnx
