// Operators that make tensors from attributes, shapes and subgraphs.

#include <exception>
#include <numbers>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

template <typename T>
Tensor tensor_of(const std::vector<T>& values, std::vector<int64_t> shape) {
  Tensor tensor(std::is_integral_v<T> ? DType::i64 : DType::f32, std::move(shape));
  for (int64_t n = 0; n < std::ssize(values); ++n) {
    if constexpr (std::is_integral_v<T>) {
      tensor.set_integer(n, values[n]);
    } else {
      tensor.set_float(n, values[n]);
    }
  }
  return tensor;
}

Tensor constant_of(NodeImport& n) {
  const auto listed = [](const auto& values) { return tensor_of(values, {std::ssize(values)}); };
  if (n.has("value_int")) return tensor_of(std::vector{n.integer("value_int")}, {});
  if (n.has("value_float")) return tensor_of(std::vector{n.real("value_float")}, {});
  if (n.has("value_ints")) return listed(n.integers("value_ints"));
  if (n.has("value_floats")) return listed(n.reals("value_floats"));
  if (!n.has("value")) n.refuse_unread();  // Names a string or sparse value.
  return n.tensor("value");
}

Value shape_of(NodeImport& n) {
  const Expr rank = std::ssize(n.shape());
  const Stride taken = slice_of(rank, n.integer("start", 0), n.integer("end", rank->integer), 1);
  const Shape extents = part(from(n.shape(), taken.begin->integer), 0, taken.count->integer);
  return n.graph().call(list(DType::i64, {taken.count}, extents), {});
}

Value constant_of_shape(NodeImport& n) {
  const Tensor value = n.has("value") ? n.tensor("value") : Tensor(DType::f32, {1});
  if (value.element_count() != 1) throw InputError("the attribute 'value' must have one element");
  return n.graph().call(full(n.list(0), element_of(value, 0)), {});
}

Value eye_like(NodeImport& n) {
  require_rank("the input", n.type(), 2);
  const DType dtype = n.dtype("dtype", n.type().dtype);
  const auto element = [&](const Index& i) {
    return cast(dtype, equal(i[1] - i[0], n.integer("k", 0)));
  };
  return n.graph().call(generate("eye", n.shape(), element), {});
}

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

/// Where the branches' extents differ, the result has a new size.
TensorType common_type(Emitter& graph, TensorType a, const TensorType& b) {
  if (a.dtype != b.dtype || a.shape.size() != b.shape.size()) {
    throw InputError("branches that give {} and {} are not supported", to_text(a), to_text(b));
  }
  for (size_t d = 0; d < a.shape.size(); ++d) {
    if (a.shape[d] != b.shape[d]) a.shape[d] = graph.new_size();
  }
  return a;
}

/// A branch of `If`, or why it cannot run.
struct Branch {
  Block block;
  std::vector<Value> results;
  std::exception_ptr refusal;
  std::string cause;
};

Branch import_branch(NodeImport& n, const char* attribute) {
  Branch branch;
  try {
    branch.block = n.graph().block([&] { return branch.results = n.subgraph(attribute); });
  } catch (const InputError& error) {
    branch.refusal = std::current_exception();
    branch.cause = error.what();
  }
  return branch;
}

std::vector<Value> choose_branch(NodeImport& n) {
  if (n.type().dtype != DType::boolean) throw InputError("the condition must be bool");
  const Expr condition = n.scalar(0);
  if (const auto known = condition.as_integer()) {
    n.ignore(*known != 0 ? "else_branch" : "then_branch");
    return n.subgraph(*known != 0 ? "then_branch" : "else_branch");
  }
  Emitter& graph = n.graph();
  Branch a = import_branch(n, "then_branch");
  Branch b = import_branch(n, "else_branch");
  if (a.refusal && b.refusal) std::rethrow_exception(a.refusal);
  if (a.refusal || b.refusal) {
    // Only a call that would take the refused branch fails.
    graph.require(a.refusal ? ~condition : condition,
                  "these inputs take a branch that cannot run: " + (a.refusal ? a : b).cause);
    Branch& other = a.refusal ? b : a;
    graph.append(std::move(other.block.nodes));
    return other.results;
  }
  if (a.results.size() != b.results.size())
    throw InputError("the branches differ in their number of outputs");
  std::vector<TensorType> types;
  for (size_t k = 0; k < a.results.size(); ++k)
    types.push_back(common_type(graph, a.results[k].type, b.results[k].type));
  return graph.add(If{std::move(a.block), std::move(b.block)}, {n.input()}, types);
}

}  // namespace

void add_source_operators(OperatorTable& table) {
  table["Constant"] = [](NodeImport& n) { return n.graph().constant(constant_of(n)); };
  table["ConstantOfShape"] = constant_of_shape;
  table["EyeLike"] = eye_like;
  table["If"] = choose_branch;
  table["Shape"] = shape_of;
  table["Size"] = [](NodeImport& n) { return n.run(full({}, element_count(n.shape()))); };
  table["Range"] = [](NodeImport& n) {
    n.require_default("stash_type", 1);
    // ONNX Runtime and ONNX's reference count in doubles, where 1 / 0.01f is just above 100.
    const DType counting = is_half(n.type().dtype) ? DType::f32 : DType::f64;
    return n.run(arange(n.scalar(0), n.scalar(1), n.scalar(2), counting));
  };
  table["HannWindow"] = [](NodeImport& n) { return cosine_window(n, 0.5, 0.5, 0); };
  table["BlackmanWindow"] = [](NodeImport& n) { return cosine_window(n, 0.42, 0.5, 0.08); };
  table["HammingWindow"] = [](NodeImport& n) {
    if (n.opset() < 29) return cosine_window(n, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0);
  };
}

}  // namespace hone::onnx
