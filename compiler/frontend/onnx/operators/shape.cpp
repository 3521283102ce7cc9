#include <algorithm>

#include "compiler/frontend/onnx/operators/encoded.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

std::vector<Expr> required_list(NodeImport& n, const std::string& name, size_t input,
                                int64_t since) {
  const std::optional<std::vector<Expr>> given = n.list(name, input, since);
  if (!given) throw InputError("'{}' is missing", name);
  return *given;
}

Value flatten_input(NodeImport& n) {
  const size_t axis = n.integer("axis", 1) == std::ssize(n.shape()) ? n.rank() : n.axis(1);
  return n.graph().reshape(
      n.input(), {element_count(part(n.shape(), 0, axis)), element_count(from(n.shape(), axis))});
}

Value squeeze_input(NodeImport& n) {
  const std::optional<std::vector<Expr>> axes = n.list("axes", 1, 13);
  if (axes && !axes->empty()) return n.graph().reshape(n.input(), squeezed(n.shape(), *axes));
  for (const Expr& extent : squeezed(n.shape())) {
    n.graph().require(not_equal(extent, 1),
                      "a Squeeze with no axes would drop a symbolic dimension; give it axes");
  }
  return n.graph().reshape(n.input(), squeezed(n.shape()));
}

Value transpose_input(NodeImport& n) {
  std::vector<size_t> order = axes_from(0, n.rank());
  std::ranges::reverse(order);
  if (n.has("perm")) order = normalize_axes(n.integers("perm"), n.rank());
  const Value result = permute(n.graph(), n.input(), order);
  if (order == std::vector<size_t>{1, 0}) note_transposition(n, result);
  return result;
}

Value expand_input(NodeImport& n) {
  Shape wanted = n.list(1);
  for (Expr& extent : wanted) extent = n.graph().size(extent);
  const Shape shape = broadcast_shapes(n.shape(), wanted);
  if (shape == n.shape()) return n.input();
  return n.run(broadcast_to(n.type(), shape))[0];
}

/// ONNX Runtime takes the greatest `int32` or `int64` for "as far as it goes", backward too.
Expr end_of_slice(const Expr& end, const Expr& step) {
  if (!end.as_integer() && !reads_tensor(end)) return end;
  const Expr is_open = equal(end, INT32_MAX) | equal(end, max_value(DType::i64));
  return fold_literals(select(is_open & less(step, 0), -max_value(DType::i64), end));
}

Value slice_input(NodeImport& n) {
  Index starts = required_list(n, "starts", 1, 10);
  const Index steps = n.has_input(4) ? n.list(4) : Index(starts.size(), 1);
  const Index axes = n.list("axes", 3, 10).value_or(first_axes(starts.size()));
  // Going backward from before the first element takes that element, where NumPy takes none.
  for (size_t k = 0; k < std::min({starts.size(), steps.size(), axes.size()}); ++k) {
    if (steps[k].as_integer() > 0 || starts[k].as_integer() >= -1 || !axes[k].as_integer())
      continue;
    const Expr& extent = n.shape()[normalize_axis(axes[k]->integer, n.rank())];
    starts[k] = select(less(steps[k], 0), maximum(starts[k], -extent), starts[k]);
  }
  Index ends = required_list(n, "ends", 2, 10);
  for (size_t k = 0; k < std::min(ends.size(), steps.size()); ++k)
    ends[k] = end_of_slice(ends[k], steps[k]);
  return strided_slice(n.graph(), n.input(), starts, ends, steps, axes);
}

std::vector<Value> split_input(NodeImport& n) {
  const size_t axis = n.axis(0);
  std::vector<Expr> extents = n.list("split", 1, 13).value_or(Shape());
  if (extents.empty()) {
    const auto count = static_cast<int64_t>(n.output_count());
    n.require_default("num_outputs", count);
    const Expr& whole = n.shape()[axis];
    // Since opset 18 the last part may be smaller than the rest.
    extents.assign(count, (whole + count - 1) / count);
    if (n.opset() >= 18 && count > 0) extents.back() = whole - extents.back() * (count - 1);
  }
  if (extents.size() != n.output_count())
    throw InputError("it has {} outputs for {} parts", n.output_count(), extents.size());
  return split(n.graph(), n.input(), axis, extents);
}

std::vector<Value> pad_input(NodeImport& n) {
  const std::vector<Expr> pads = required_list(n, "pads", 1, 11);
  const std::vector<Expr> axes = n.has_input(3) ? n.list(3) : first_axes(n.rank());
  const Index none(n.rank(), 0);
  const Index before = spread(part(pads, 0, pads.size() / 2), axes, none);
  const Index after = spread(from(pads, pads.size() / 2), axes, none);
  const auto border = n.choice<Border>("mode", {{"constant", Border::constant},
                                                {"edge", Border::edge},
                                                {"reflect", Border::reflect},
                                                {"wrap", Border::wrap}});
  Expr fill = float_constant(DType::f64, n.opset() < 11 ? n.real("value", 0) : 0);
  if (n.has_input(2) && element_count(n.shape(2)) != 0) fill = n.scalar(2);
  return n.run(pad(n.type(), before, after, border, fold_literals(cast(n.type().dtype, fill))));
}

std::vector<Value> center_crop_pad(NodeImport& n) {
  const std::vector<int64_t> given = n.integers("axes");
  const Shape shape =
      spread(n.list(1), n.has("axes") ? Index(given.begin(), given.end()) : first_axes(n.rank()),
             n.shape());
  Index before;
  Index after;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr growth = shape[d] - n.shape()[d];
    before.push_back(fold_literals(binary(Op::trunc_div, growth, 2)));
    after.push_back(fold_literals(growth - before.back()));
  }
  return n.run(pad(n.type(), before, after, Border::constant, integer_constant(n.type().dtype, 0)));
}

struct Blocks {
  int64_t size;
  bool is_depth_last;  ///< A deep channel is (row, column, depth), not (depth, row, column).
};

Blocks blocks_of(NodeImport& n) {
  require_rank("the input", n.type(), 4);
  const int64_t size = n.integer("blocksize");
  if (size < 1 || size > INT32_MAX) throw InputError("the blocksize cannot be {}", size);
  return {size, n.choice<bool>("mode", {{"DCR", true}, {"CRD", false}})};
}

Value depth_to_space(NodeImport& n) {
  const auto [b, is_depth_last] = blocks_of(n);
  const Shape& s = n.shape();
  const Expr depth = s[1] / (b * b);
  const Shape shape{s[0], depth, s[2] * b, s[3] * b};
  return is_depth_last ? shuffle_axes(n.graph(), n.input(), {s[0], b, b, depth, s[2], s[3]},
                                      {0, 3, 4, 1, 5, 2}, shape)
                       : shuffle_axes(n.graph(), n.input(), {s[0], depth, b, b, s[2], s[3]},
                                      {0, 1, 4, 2, 5, 3}, shape);
}

Value space_to_depth(NodeImport& n) {
  const auto [b, is_depth_last] = blocks_of(n);
  const Shape& s = n.shape();
  using Order = std::vector<size_t>;
  return shuffle_axes(n.graph(), n.input(), {s[0], s[1], s[2] / b, b, s[3] / b, b},
                      is_depth_last ? Order{0, 3, 5, 1, 2, 4} : Order{0, 1, 3, 5, 2, 4},
                      {s[0], s[1] * b * b, s[2] / b, s[3] / b});
}

}  // namespace

void add_shape_operators(OperatorTable& table) {
  table["Reshape"] = [](NodeImport& n) {
    const Shape wanted = required_list(n, "shape", 1, 5);
    return n.graph().reshape(n.input(), reshaped(n.shape(), wanted, !n.flag("allowzero")));
  };
  table["Unsqueeze"] = [](NodeImport& n) {
    return n.graph().reshape(n.input(), unsqueezed(n.shape(), required_list(n, "axes", 1, 13)));
  };
  table["Flatten"] = flatten_input;
  table["Squeeze"] = squeeze_input;
  table["Transpose"] = transpose_input;
  table["Expand"] = expand_input;
  table["Slice"] = slice_input;
  table["Split"] = split_input;
  table["Pad"] = pad_input;
  table["CenterCropPad"] = center_crop_pad;
  table["DepthToSpace"] = depth_to_space;
  table["SpaceToDepth"] = space_to_depth;
  table["Concat"] = [](NodeImport& n) { return concatenate(n.graph(), n.inputs(), n.axis()); };
  table["Tile"] = [](NodeImport& n) {
    const Shape times = spread(n.list(1), first_axes(n.rank()), n.shape());
    return n.run(tile(n.type(), times));
  };
  table["ReverseSequence"] = [](NodeImport& n) {
    const auto axes =
        normalize_axes({n.integer("batch_axis", 1), n.integer("time_axis", 0)}, n.rank());
    return n.run(reverse_sequences(n.type(0), n.type(1), axes[0], axes[1]));
  };
}

}  // namespace hone::onnx
