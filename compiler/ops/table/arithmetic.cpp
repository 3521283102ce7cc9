#include <string>
#include <utility>

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "compiler/ops/table/call.h"

namespace hone::ops {
namespace {

using Call = OperatorCall;

void add_unary(OperatorTable& table) {
  for (auto n = static_cast<int>(Op::neg); n <= static_cast<int>(Op::atanh); ++n) {
    const auto op = static_cast<Op>(n);
    const std::string name(to_string(op));
    table[name] = [=](Call& c) {
      return apply(c.graph(), name, {c.arg(0)}, [&](const Index& x) { return unary(op, x[0]); });
    };
  }
  using Function = Expr (*)(const Expr&);
  for (const auto& entry : std::initializer_list<std::pair<const char*, Function>>{
           {"sigmoid", sigmoid}, {"softplus", softplus}, {"gelu", gelu}, {"sign", sign}}) {
    table[entry.first] = [=](Call& c) {
      return c.run(activation(entry.first, c.type(), entry.second));
    };
  }
  table["relu"] = [](Call& c) {
    return apply(c.graph(), "relu", {c.arg(0)}, [](const Index& x) { return relu(x[0]); });
  };
  table["leaky_relu"] = [](Call& c) {
    require_float("the operand", c.type());
    const Expr slope = c.scalar("alpha", c.type().dtype, 0.01);
    return apply(c.graph(), "leaky_relu", {c.arg(0)},
                 [&](const Index& x) { return leaky_relu(x[0], slope); });
  };
  table["prelu"] = [](Call& c) { return c.run(prelu(c.type(0), c.type(1), c.axis(1))); };
  table["clip"] = [](Call& c) {
    return apply(c.graph(), "clip", {c.arg(0)}, [&](const Index& x) {
      const DType dtype = x[0]->dtype;
      const Expr raised = c.has("min") ? maximum(x[0], c.scalar("min", dtype)) : x[0];
      return c.has("max") ? minimum(raised, c.scalar("max", dtype)) : raised;
    });
  };
  table["cast"] = [](Call& c) { return convert(c.graph(), c.arg(0), c.dtype("dtype")); };
}

void add_binary(OperatorTable& table) {
  for (auto n = static_cast<int>(Op::add); n <= static_cast<int>(Op::less_equal); ++n) {
    const auto op = static_cast<Op>(n);
    std::string name(to_string(op));
    if (op == Op::min || op == Op::max) name += "imum";  // `min` and `max` reduce.
    table[name] = [=](Call& c) { return apply(c.graph(), op, c.arg(0), c.arg(1)); };
  }
  table["greater"] = [](Call& c) { return apply(c.graph(), Op::less, c.arg(1), c.arg(0)); };
  table["greater_equal"] = [](Call& c) {
    return apply(c.graph(), Op::less_equal, c.arg(1), c.arg(0));
  };
  table["where"] = [](Call& c) { return c.run(where(c.type(0), c.type(1), c.type(2))); };
  table["select"] = [](Call& c) {
    return apply(c.graph(), "select", {c.arg(0), c.arg(1), c.arg(2)},
                 [](const Index& x) { return select(x[0], x[1], x[2]); });
  };
  table["elemwise_sum"] = [](Call& c) {
    return apply(c.graph(), "elemwise_sum", c.all_args(), [](const Index& x) {
      Expr total = x[0];
      for (const Expr& next : from(x, 1)) total = total + next;
      return total;
    });
  };
}

void add_generators(OperatorTable& table) {
  for (const int value : {0, 1}) {
    const std::string name = value == 0 ? "zeros" : "ones";
    table[name] = [=](Call& c) {
      return c.run(full(c.sizes("shape"), integer_constant(c.dtype("dtype", DType::f32), value)));
    };
    table[name + "_like"] = [=](Call& c) {
      return c.run(full(c.type().shape, integer_constant(c.dtype("dtype", c.type().dtype), value)));
    };
  }
  table["full"] = [](Call& c) {
    return c.run(full(c.sizes("shape"), c.scalar("value", c.dtype("dtype", DType::f32))));
  };
  table["full_like"] = [](Call& c) {
    return c.run(full(c.type().shape, c.scalar("value", c.dtype("dtype", c.type().dtype))));
  };
  table["arange"] = [](Call& c) {
    const DType dtype = c.dtype("dtype", DType::i64);
    return c.run(
        arange(c.scalar("start", dtype, 0), c.scalar("stop", dtype), c.scalar("step", dtype, 1)));
  };
}

void add_reductions(OperatorTable& table) {
  const auto rows = [](Call& c) { return Rows(c.type().shape, c.axes(), c.flag("keepdims")); };
  for (const auto& entry :
       {std::pair{"sum", Reduction::sum}, std::pair{"prod", Reduction::prod},
        std::pair{"min", Reduction::min}, std::pair{"max", Reduction::max},
        std::pair{"mean", Reduction::mean}, std::pair{"log_sum_exp", Reduction::log_sum_exp},
        std::pair{"variance", Reduction::variance}}) {
    table[entry.first] = [=](Call& c) { return c.run(reduce(entry.second, c.type(), rows(c))); };
  }
  for (const Combiner best : {Combiner::min, Combiner::max}) {
    table[best == Combiner::min ? "argmin" : "argmax"] = [=](Call& c) {
      return c.run(arg_reduce({best}, c.type(), rows(c)));
    };
  }
  for (const Combiner combiner : {Combiner::sum, Combiner::prod}) {
    table[combiner == Combiner::sum ? "cumsum" : "cumprod"] = [=](Call& c) {
      return c.run(
          cumulative(c.type(), c.size("axis"), {combiner, c.flag("exclusive"), c.flag("reverse")}));
    };
  }
  table["collapse_sum_to"] = [](Call& c) {
    return c.run(collapse_sum(c.type(), c.sizes("shape")));
  };
  table["collapse_sum_like"] = [](Call& c) {
    return c.run(collapse_sum(c.type(0), c.type(1).shape));
  };
}

}  // namespace

void add_arithmetic_operators(OperatorTable& table) {
  add_unary(table);
  add_binary(table);
  add_generators(table);
  add_reductions(table);
}

}  // namespace hone::ops
