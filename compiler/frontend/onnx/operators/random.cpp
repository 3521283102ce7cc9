#include "compiler/ops/random.h"

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Operands = std::vector<Operand>;

/// The key is the last operand.
Draws draws_at(const Operands& in, const Index& index, const Shape& shape, DType dtype) {
  return {in.back()({}), flatten_index(index, shape), working_type(dtype)};
}

Value random_floats(NodeImport& n, bool is_normal, bool is_like) {
  const std::vector<int64_t> listed = is_like ? std::vector<int64_t>() : n.integers("shape");
  const TensorType type{n.dtype("dtype", is_like ? n.type().dtype : DType::f32),
                        is_like ? n.shape() : Shape(listed.begin(), listed.end())};
  require_float("the result", type);
  const double offset = n.real(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? n.real("scale", 1) : n.real("high", 1) - offset;
  const auto element = [&](const Operands& in, const Index& i) {
    Draws draws = draws_at(in, i, type.shape, type.dtype);
    if (is_normal) return cast(type.dtype, draws.normal() * scale + offset);
    const Expr drawn = cast(type.dtype, draws.uniform() * scale + offset);
    // Rounding may reach the upper bound, which is not in the range.
    return select(less(drawn, like(drawn, offset + scale)), drawn, like(drawn, offset));
  };
  return compute(n.graph(), n.kernel_name(), {n.random_key()}, type.shape, element);
}

Value bernoulli(NodeImport& n) {
  require_float("the input", n.type());
  const DType dtype = n.dtype("dtype", n.type().dtype);
  const auto element = [&](const Operands& in, const Index& i) {
    return cast(dtype, less(draws_at(in, i, n.shape(), n.type().dtype).uniform(), widen(in[0](i))));
  };
  return compute(n.graph(), "bernoulli", {n.input(), n.random_key()}, n.shape(), element);
}

/// The greatest of the logits, once each has Gumbel noise added, has their softmax's distribution.
Value multinomial(NodeImport& n) {
  require_rank("the input", n.type(), 2);
  require_float("the input", n.type());
  const Shape shape{n.shape()[0], n.integer("sample_size", 1), n.shape()[1]};
  const auto element = [&](const Operands& in, const Index& i) {
    return widen(in[0]({i[0], i[2]})) - log(-log(draws_at(in, i, shape, n.type().dtype).uniform()));
  };
  const Value noisy = compute(n.graph(), "gumbel", {n.input(), n.random_key()}, shape, element);
  const Rows rows(shape, std::vector<size_t>{2});
  return convert(n.graph(), n.graph().call(arg_reduce({}, noisy.type, rows), {noisy}),
                 n.dtype("dtype", DType::i32));
}

}  // namespace

void add_random_operators(OperatorTable& table) {
  table["RandomNormal"] = [](NodeImport& n) { return random_floats(n, true, false); };
  table["RandomNormalLike"] = [](NodeImport& n) { return random_floats(n, true, true); };
  table["RandomUniform"] = [](NodeImport& n) { return random_floats(n, false, false); };
  table["RandomUniformLike"] = [](NodeImport& n) { return random_floats(n, false, true); };
  table["Bernoulli"] = bernoulli;
  table["Multinomial"] = multinomial;
}

}  // namespace hone::onnx
