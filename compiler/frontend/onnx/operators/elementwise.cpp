#include <limits>
#include <utility>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// Applies `formula` to the first `count` inputs.
Value map_inputs(NodeImport& n, size_t count, const Formula& formula) {
  std::vector<Value> args;
  while (args.size() < count) args.push_back(n.input(args.size()));
  return apply(n.graph(), n.kernel_name(), args, formula);
}

void add_unary(OperatorTable& table) {
  for (const auto& [name, op] : std::initializer_list<std::pair<const char*, Op>>{
           {"Abs", Op::abs},     {"Acos", Op::acos},         {"Acosh", Op::acosh},
           {"Asin", Op::asin},   {"Asinh", Op::asinh},       {"Atan", Op::atan},
           {"Atanh", Op::atanh}, {"Ceil", Op::ceil},         {"Cos", Op::cos},
           {"Cosh", Op::cosh},   {"Erf", Op::erf},           {"Exp", Op::exp},
           {"Floor", Op::floor}, {"Log", Op::log},           {"Neg", Op::neg},
           {"Not", Op::bit_not}, {"Round", Op::round},       {"Sin", Op::sin},
           {"Sinh", Op::sinh},   {"Sqrt", Op::sqrt},         {"Tan", Op::tan},
           {"Tanh", Op::tanh},   {"BitwiseNot", Op::bit_not}}) {
    table[name] = [=](NodeImport& n) {
      return map_inputs(n, 1, [&](const Index& x) { return unary(op, x[0]); });
    };
  }
  table["IsNaN"] = [](NodeImport& n) {
    return map_inputs(n, 1, [](const Index& x) { return is_nan(x[0]); });
  };
  table["IsInf"] = [](NodeImport& n) {
    return map_inputs(n, 1, [&](const Index& x) {
      const auto detects = [&](const char* name, double infinity) {
        return integer_constant(DType::boolean, n.flag(name, true) ? 1 : 0) &
               equal(x[0], float_constant(x[0]->dtype, infinity));
      };
      constexpr double infinity = std::numeric_limits<double>::infinity();
      return detects("detect_positive", infinity) | detects("detect_negative", -infinity);
    });
  };
}

void add_activation(OperatorTable& table, const char* name,
                    Expr (*formula)(NodeImport&, const Expr&)) {
  table[name] = [=](NodeImport& n) {
    return n.run(
        activation(n.kernel_name(), n.type(), [&](const Expr& x) { return formula(n, x); }));
  };
}

Expr gelu_of(NodeImport& n, const Expr& x) {
  return n.choice<bool>("approximate", {{"none", false}, {"tanh", true}}) ? gelu_by_tanh(x)
                                                                          : gelu(x);
}

Expr swish_of(NodeImport& n, const Expr& x) { return x * sigmoid(x * n.real("alpha", 1)); }

void add_activations(OperatorTable& table) {
  const auto add = [&](const char* name, Expr (*formula)(NodeImport&, const Expr&)) {
    add_activation(table, name, formula);
  };
  add("Relu", [](NodeImport&, const Expr& x) { return relu(x); });
  add("Sign", [](NodeImport&, const Expr& x) { return sign(x); });
  add("Sigmoid", [](NodeImport&, const Expr& x) { return sigmoid(x); });
  add("Reciprocal", [](NodeImport&, const Expr& x) { return 1.0 / x; });
  add("Log1p", [](NodeImport&, const Expr& x) { return log1p(x); });
  add("Expm1", [](NodeImport&, const Expr& x) { return expm1(x); });
  add("Softplus", [](NodeImport&, const Expr& x) { return softplus(x); });
  add("Softsign", [](NodeImport&, const Expr& x) { return x / (abs(x) + 1.0); });
  add("Mish", [](NodeImport&, const Expr& x) { return x * tanh(softplus(x)); });
  add("HardSwish", [](NodeImport&, const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
  add("Gelu", gelu_of);
  add("Swish", swish_of);
  add("Elu", [](NodeImport& n, const Expr& x) { return elu(x, n.real("alpha", 1)); });
  add("Celu", [](NodeImport& n, const Expr& x) {
    const double alpha = n.real("alpha", 1);
    return relu(x) + minimum((exp(x / alpha) - 1.0) * alpha, like(x, 0));
  });
  add("Selu", [](NodeImport& n, const Expr& x) {
    return elu(x, n.real("alpha", 1.67326319217681884765625)) *
           n.real("gamma", 1.05070102214813232421875);
  });
  add("LeakyRelu",
      [](NodeImport& n, const Expr& x) { return leaky_relu(x, like(x, n.real("alpha", 0.01))); });
  add("HardSigmoid", [](NodeImport& n, const Expr& x) {
    return hard_sigmoid(x, n.real("alpha", 0.2), n.real("beta", 0.5));
  });
  add("ThresholdedRelu", [](NodeImport& n, const Expr& x) {
    return select(less(like(x, n.real("alpha", 1)), x), x, like(x, 0));
  });
  add("Shrink", [](NodeImport& n, const Expr& x) {
    const Expr v = is_float(x->dtype) ? x : cast(DType::f64, x);
    const Expr limit = like(v, n.real("lambd", 0.5));
    const double bias = n.real("bias", 0);
    return select(less(v, -limit), v + bias, select(less(limit, v), v - bias, like(v, 0)));
  });
  for (const auto& [name, gate] : {std::pair{"GeGLU", &gelu_of}, std::pair{"SwiGLU", &swish_of}}) {
    table[name] = [=](NodeImport& n) {
      return map_inputs(n, 2, [&](const Index& x) {
        return cast(x[0]->dtype, gate(n, widen(x[0])) * widen(x[1]));
      });
    };
  }
}

Value power_of(NodeImport& n) {
  if (element_count(n.shape(1)) == 1 && n.shape(1).size() <= n.rank()) {
    return map_inputs(n, 1, [&](const Index& x) { return power(x[0], n.scalar(1)); });
  }
  return map_inputs(n, 2, [](const Index& x) { return power(x[0], x[1]); });
}

Value shift_bits(NodeImport& n) {
  n.text("direction");  // It has no default.
  const Op op = n.choice<Op>("direction", {{"LEFT", Op::shift_left}, {"RIGHT", Op::shift_right}});
  return map_inputs(n, 2, [&](const Index& x) {
    const Expr last = integer_constant(x[1]->dtype, 8 * byte_size(x[1]->dtype) - 1);
    const Expr emptied = binary(op, binary(op, x[0], last), like(last, 1));
    return select(in_range(x[1], last + 1.0), binary(op, x[0], x[1]), emptied);
  });
}

void add_binary(OperatorTable& table) {
  for (const auto& [name, op] :
       std::initializer_list<std::pair<const char*, Op>>{{"Add", Op::add},
                                                         {"Sub", Op::sub},
                                                         {"Mul", Op::mul},
                                                         {"And", Op::bit_and},
                                                         {"Or", Op::bit_or},
                                                         {"Xor", Op::bit_xor},
                                                         {"BitwiseAnd", Op::bit_and},
                                                         {"BitwiseOr", Op::bit_or},
                                                         {"BitwiseXor", Op::bit_xor},
                                                         {"Equal", Op::equal},
                                                         {"Less", Op::less},
                                                         {"LessOrEqual", Op::less_equal}}) {
    table[name] = [=](NodeImport& n) { return apply(n.graph(), op, n.input(0), n.input(1)); };
  }
  table["Greater"] = [](NodeImport& n) {
    return apply(n.graph(), Op::less, n.input(1), n.input(0));
  };
  table["GreaterOrEqual"] = [](NodeImport& n) {
    return apply(n.graph(), Op::less_equal, n.input(1), n.input(0));
  };
  table["Div"] = [](NodeImport& n) {
    return map_inputs(n, 2, [](const Index& x) { return divide(x[0], x[1]); });
  };
  table["Mod"] = [](NodeImport& n) {
    return apply(n.graph(), n.flag("fmod") ? Op::trunc_mod : Op::mod, n.input(0), n.input(1));
  };
  table["PRelu"] = [](NodeImport& n) {
    return map_inputs(n, 2, [](const Index& x) { return leaky_relu(x[0], x[1]); });
  };
  table["Pow"] = power_of;
  table["BitShift"] = shift_bits;
}

Value combine_inputs(NodeImport& n, Combiner combiner, bool averages) {
  return combine_all(n.graph(), n.kernel_name(), n.inputs(), combiner, averages);
}

Value clip_input(NodeImport& n) {
  return map_inputs(n, 1, [&](const Index& x) {
    if (n.opset() < 11) {
      constexpr double most = std::numeric_limits<float>::max();
      return clip(x[0], like(x[0], n.real("min", -most)), like(x[0], n.real("max", most)));
    }
    const Expr raised = n.has_input(1) ? maximum(x[0], n.scalar(1)) : x[0];
    return n.has_input(2) ? minimum(raised, n.scalar(2)) : raised;
  });
}

Value cast_input(NodeImport& n, DType dtype) {
  // These apply only to 8-bit floats, which are refused.
  n.ignore("saturate");
  n.ignore("round_mode");
  return convert(n.graph(), n.input(), dtype);
}

std::vector<Value> dropout(NodeImport& n) {
  n.ignore("seed");
  n.ignore("ratio");
  const bool has_ratio = n.optional_input(1).has_value();
  if (n.has_input(2)) {
    const Expr ratio = has_ratio ? n.scalar(1) : float_constant(DType::f32, 0.5);
    n.graph().require(~n.scalar(2) | equal(ratio, like(ratio, 0)),
                      "Dropout is not supported with training_mode set, where it is random");
  }
  if (!n.wants_output(1)) return {n.input()};
  const Expr kept = integer_constant(n.opset() < 10 ? n.type().dtype : DType::boolean, 1);
  return {n.input(), n.graph().call(full(n.shape(), kept), {})};
}

}  // namespace

void add_elementwise_operators(OperatorTable& table) {
  add_unary(table);
  add_activations(table);
  add_binary(table);
  table["Sum"] = [](NodeImport& n) { return combine_inputs(n, Combiner::sum, false); };
  table["Mean"] = [](NodeImport& n) { return combine_inputs(n, Combiner::sum, true); };
  table["Min"] = [](NodeImport& n) { return combine_inputs(n, Combiner::min, false); };
  table["Max"] = [](NodeImport& n) { return combine_inputs(n, Combiner::max, false); };
  table["Where"] = [](NodeImport& n) {
    return map_inputs(n, 3, [](const Index& x) { return select(x[0], x[1], x[2]); });
  };
  table["Clip"] = clip_input;
  table["Cast"] = [](NodeImport& n) { return cast_input(n, n.dtype("to")); };
  table["CastLike"] = [](NodeImport& n) { return cast_input(n, n.type(1).dtype); };
  table["BitCast"] = [](NodeImport& n) {
    return map_inputs(n, 1, [&](const Index& x) { return bitcast(n.dtype("to"), x[0]); });
  };
  table["Identity"] = [](NodeImport& n) { return n.any_input(0); };
  table["Dropout"] = dropout;
  table["Trilu"] = [](NodeImport& n) {
    return n.run(triangle(n.type(), n.flag("upper", true), n.has_input(1) ? n.scalar(1) : 0));
  };
}

}  // namespace hone::onnx
