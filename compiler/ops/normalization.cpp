#include "compiler/ops/normalization.h"

#include "compiler/ops/formulas.h"
#include "compiler/ops/rows.h"
#include "compiler/ops/shapes.h"
#include "compiler/ops/window.h"
#include "runtime/base/error.h"

namespace hone::ops {

Kernel softmax(const TensorType& x, const std::vector<size_t>& axes, bool allow_empty_rows) {
  const Rows rows(x.shape, axes);
  KernelBuilder k("softmax");
  const Operand in = k.input("x", x);
  const Operand peak = rows.reduce(k, "peak", Combiner::max, [&](const Index& i) {
    return widen(allow_empty_rows ? maximum(in(i), min_value(x.dtype)) : in(i));
  });
  const Operand weight = k.map(
      "weight", x.shape, [&](const Index& i) { return exp(widen(in(i)) - peak(rows.row_of(i))); });
  const Operand total = rows.reduce(k, "total", Combiner::sum, weight);
  const Operand scale = k.map("scale", rows.outer(), [&](const Index& row) {
    // Any other row's total is at least exp(0).
    return 1.0 / (allow_empty_rows ? maximum(total(row), like(total(row), 1)) : total(row));
  });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    return cast(x.dtype, weight(i) * scale(rows.row_of(i)));
  })});
}

Kernel log_softmax(const TensorType& x, const std::vector<size_t>& axes) {
  const Rows rows(x.shape, axes);
  KernelBuilder k("log_softmax");
  const Operand in = k.input("x", x);
  const Operand peak =
      rows.reduce(k, "peak", Combiner::max, [&](const Index& i) { return widen(in(i)); });
  const auto shifted = [&](const Index& i) { return widen(in(i)) - peak(rows.row_of(i)); };
  const Operand total =
      rows.reduce(k, "total", Combiner::sum, [&](const Index& i) { return exp(shifted(i)); });
  const Operand log_total =
      k.map("log_total", rows.outer(), [&](const Index& row) { return log(total(row)); });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    return cast(x.dtype, shifted(i) - log_total(rows.row_of(i)));
  })});
}

Kernel layer_norm(const TensorType& x, const Standardization& options) {
  require_float("the input", x);
  const Rows rows(x.shape, options.axes, options.give_statistics);
  const DType working = working_type(x.dtype);
  KernelBuilder k(options.subtract_mean ? "layer_norm" : "rms_norm");
  const Operand in = k.input("x", x);
  std::optional<Operand> scale;
  std::optional<Operand> bias;
  if (options.scale) scale = k.broadcast_input("scale", *options.scale, x.shape);
  if (options.bias) bias = k.broadcast_input("bias", *options.bias, x.shape);

  const Operand total =
      rows.reduce(k, "total", Combiner::sum, [&](const Index& i) { return widen(in(i)); });
  const Operand mean = k.map("mean", rows.outer(),
                             [&](const Index& row) { return total(row) / rows.length(working); });
  // Squares are taken about the mean: E[x^2] - E[x]^2 cancels to noise when the mean is large.
  const auto centred = [&](const Index& i) {
    return options.subtract_mean ? widen(in(i)) - mean(rows.row_of(i)) : widen(in(i));
  };
  const Operand squares =
      rows.reduce(k, "squares", Combiner::sum, [&](const Index& i) { return square(centred(i)); });
  const Operand gain = k.map("gain", rows.outer(), [&](const Index& row) {
    return 1.0 / sqrt(squares(row) / rows.length(working) + options.epsilon);
  });
  const Operand y = k.map("y", x.shape, [&](const Index& i) {
    Expr value = centred(i) * gain(rows.row_of(i));
    if (scale) value = value * cast(working, scale->broadcast(i, x.shape));
    if (bias) value = value + cast(working, bias->broadcast(i, x.shape));
    return cast(scale ? scale->dtype() : x.dtype, value);
  });
  return options.give_statistics ? k.finish({y, mean, gain}) : k.finish({y});
}

Kernel batch_norm(const TensorType& x, const std::vector<TensorType>& parameters, double epsilon) {
  require_float("the input", x);
  KernelBuilder k("batch_norm");
  const Operand in = k.input("x", x);
  const Operand scale = k.broadcast_input("scale", parameters.at(0), x.shape);
  const auto alike = [&](const char* name, size_t n) {
    return k.input(name, expect_shape(name, parameters.at(n), scale.shape()));
  };
  const Operand bias = alike("bias", 1);
  const Operand mean = alike("mean", 2);
  const Operand variance = alike("variance", 3);
  const auto wide = [&](const Expr& value) { return cast(working_type(x.dtype), value); };
  const Operand gain = k.map("gain", scale.shape(), [&](const Index& c) {
    return wide(scale(c)) / sqrt(wide(variance(c)) + epsilon);
  });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const auto at = [&](const Operand& operand) { return wide(operand.broadcast(i, x.shape)); };
    return cast(x.dtype, (at(in) - at(mean)) * at(gain) + at(bias));
  })});
}

Kernel l2_normalize(const TensorType& x, const std::vector<size_t>& axes, double epsilon) {
  const Rows rows(x.shape, axes);
  KernelBuilder k("l2_normalize");
  const Operand in = k.input("x", x);
  const Operand squares = rows.reduce(k, "squares", Combiner::sum,
                                      [&](const Index& i) { return square(widen(in(i))); });
  const Operand gain = k.map("gain", rows.outer(), [&](const Index& row) {
    return 1.0 / sqrt(maximum(squares(row), like(squares(row), epsilon)));
  });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    return cast(x.dtype, widen(in(i)) * gain(rows.row_of(i)));
  })});
}

Kernel lp_normalize(const TensorType& x, size_t axis, int64_t order) {
  if (order != 1 && order != 2) throw InputError("the order must be 1 or 2, not {}", order);
  const Rows rows(x.shape, std::vector{axis});
  KernelBuilder k("lp_normalize");
  const Operand in = k.input("x", x);
  const Operand total = rows.reduce(k, "total", Combiner::sum, [&](const Index& i) {
    return order == 1 ? abs(widen(in(i))) : square(widen(in(i)));
  });
  const Operand norm = k.map("norm", rows.outer(), [&](const Index& row) {
    const Expr sum = total(row);
    return select(equal(sum, like(sum, 0)), like(sum, 1), order == 1 ? sum : sqrt(sum));
  });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    return cast(x.dtype, widen(in(i)) / norm(rows.row_of(i)));
  })});
}

Kernel lrn(const TensorType& x, const LocalResponse& options) {
  require_float("the input", x);
  if (options.size < 1) throw InputError("the size must be positive, not {}", options.size);
  const size_t axis = options.axis;
  const Index none(x.shape.size(), 0);
  KernelBuilder k("lrn");
  const Operand in = k.input("x", x);
  const Operand source = padded(k, in, with(none, axis, (options.size - 1) / 2),
                                with(none, axis, options.size / 2), integer_constant(x.dtype, 0));
  const Operand squares =
      k.sum("squares", x.shape, {options.size}, [&](const Index& i, const Index& r) {
        return square(widen(source(with(i, axis, i[axis] + r[0]))));
      });
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const double weight = options.alpha / static_cast<double>(options.size);
    const Expr base = squares(i) * weight + options.bias;
    return cast(x.dtype, widen(in(i)) / power(base, like(base, options.beta)));
  })});
}

}  // namespace hone::ops
