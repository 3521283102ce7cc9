#include "compiler/frontend/onnx/operators/window.h"

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/simplify.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/deformable.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

enum class AutoPad : uint8_t { none, valid, extra_after, extra_before };

AutoPad auto_pad_of(NodeImport& n) {
  return n.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::none},
                                        {"", AutoPad::none},
                                        {"VALID", AutoPad::valid},
                                        {"SAME_UPPER", AutoPad::extra_after},
                                        {"SAME_LOWER", AutoPad::extra_before}});
}

void share_padding(Slide& slide, const Expr& total, bool extra_after) {
  slide.before = simplify(extra_after ? total / 2 : total - total / 2);
  slide.after = simplify(total - slide.before);
}

Window explicit_window(NodeImport& n, const Shape& sizes) {
  return make_window(sizes, n.integers("strides"), n.integers("dilations"), n.integers("pads"));
}

Window window_over(NodeImport& n, const TensorType& x, const Shape& sizes) {
  require_rank("the input", x, sizes.size() + 2);
  Window window = explicit_window(n, sizes);
  const AutoPad mode = auto_pad_of(n);
  for (size_t d = 0; mode != AutoPad::none && d < window.size(); ++d) {
    Slide& slide = window[d];
    if (slide.before != 0 || slide.after != 0) throw InputError("it has both pads and auto_pad");
    if (mode == AutoPad::valid) continue;
    // The last window starts on the last multiple of the stride.
    const Expr total = slide.span() - 1 - (x.shape[2 + d] - 1) % slide.stride;
    share_padding(slide, maximum(total, 0), mode == AutoPad::extra_after);
    slide.is_same = true;
  }
  return window;
}

Shape kernel_shape(NodeImport& n) {
  const std::vector<int64_t> sizes = n.integers("kernel_shape");
  if (sizes.empty()) throw InputError("the attribute 'kernel_shape' is missing");
  return {sizes.begin(), sizes.end()};
}

Shape filter_window(NodeImport& n, const TensorType& w) {
  if (!n.has("kernel_shape")) return filter_sizes(w);
  Shape sizes = kernel_shape(n);
  require_rank("the filter", w, sizes.size() + 2);
  expect_shape("the filter", w, joined(part(w.shape, 0, 2), sizes));
  return sizes;
}

std::vector<Value> conv_transpose(NodeImport& n) {
  Window window = explicit_window(n, filter_window(n, n.type(1)));
  const size_t rank = window.size();
  require_rank("the input", n.type(), rank + 2);
  const AutoPad mode = auto_pad_of(n);
  std::vector<int64_t> extra = n.integers("output_padding");
  std::vector<int64_t> wanted = n.integers("output_shape");
  if (extra.empty()) extra.assign(rank, 0);
  if (wanted.size() == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (extra.size() != rank || (!wanted.empty() && wanted.size() != rank)) {
    throw InputError("output_padding and output_shape must have {} entries", rank);
  }
  for (size_t d = 0; d < rank; ++d) {
    Slide& slide = window[d];
    const Expr& extent = n.shape()[2 + d];
    if (!wanted.empty() || mode == AutoPad::extra_after || mode == AutoPad::extra_before) {
      const Expr result = wanted.empty() ? extent * slide.stride : wanted[d];
      const Expr total = (extent - 1) * slide.stride + slide.span() + extra[d] - result;
      share_padding(slide, maximum(total, 0), mode == AutoPad::extra_after);
      // Only output_shape extends the full result, in ONNX Runtime and ONNX's shape inference.
      if (!wanted.empty()) slide.after = slide.after + minimum(total, 0);
    }
    slide.after = simplify(slide.after - extra[d]);
  }
  return n.run(transposed_convolution(n.type(0), n.type(1), window, n.integer("group", 1),
                                      n.optional_type(2)));
}

/// Extents are those of ONNX Runtime and ONNX's shape inference, which round toward zero.
Pool pool_of(NodeImport& n) {
  const AutoPad mode = auto_pad_of(n);
  Pool pool{.window = window_over(n, n.type(), kernel_shape(n)),
            .round_up = n.flag("ceil_mode") && (mode == AutoPad::none || mode == AutoPad::valid),
            .takes_short_input = true,
            .pads_short_input = n.opset() < 19};
  for (size_t d = 0; d < pool.window.size(); ++d) {
    const Expr& extent = n.shape()[2 + d];
    if (pool.may_be_short(pool.window[d], extent))
      n.graph().require(less(0, extent), "a pool's input is empty along an axis that it slides on");
  }
  return pool;
}

Pool whole_image(NodeImport& n) { return {make_window(filter_sizes(n.type()), {}, {}, {})}; }

Value global_pool(NodeImport& n, Reduction reduction) {
  require_rank_at_least("the input", n.type(), 2);
  return reduce(n.graph(), reduction, n.input(), from(first_axes(n.rank()), 2), true);
}

std::vector<Value> max_pool_of(NodeImport& n) {
  const bool column_major = n.flag("storage_order");
  return n.run(n.wants_output(1) ? max_pool_with_indices(n.type(), pool_of(n), column_major)
                                 : max_pool(n.type(), pool_of(n)));
}

Value deformable_conv(NodeImport& n) {
  std::vector<Value> args{n.input(0), n.input(1)};
  if (n.has_input(3)) args.push_back(n.input(3));
  return deformable_convolution(n.graph(), args, convolution_of(n, n.type(0), n.type(1)),
                                {n.input(2), n.optional_input(4), n.integer("offset_group", 1)});
}

std::vector<Value> max_unpool_of(NodeImport& n) {
  const Window window = explicit_window(n, kernel_shape(n));
  require_rank("the input", n.type(), window.size() + 2);
  Shape natural = n.shape();
  for (size_t d = 0; d < window.size(); ++d) {
    const Slide& slide = window[d];
    natural[2 + d] = (natural[2 + d] - 1) * slide.stride + slide.size - slide.before - slide.after;
  }
  const Shape wanted = n.has_input(2) ? spread(n.list(2), first_axes(n.rank()), natural) : natural;
  // ONNX's releases disagree on which of the two shapes the indices count places in.
  Expr is_natural = integer_constant(DType::boolean, 1);
  for (size_t d = 0; d < n.rank(); ++d) is_natural = is_natural & equal(wanted[d], natural[d]);
  n.graph().require(is_natural,
                    "MaxUnpool is not supported with an output_shape other than the default");
  const std::vector<Value> row = n.run(max_unpool(n.type(0), n.type(1), element_count(natural)));
  return {n.graph().reshape(row[0], natural)};
}

}  // namespace

Value average_pool_of(NodeImport& n, const Value& x) {
  const Pool pool = pool_of(n);
  const bool count_padding = n.flag("count_include_pad");
  for (size_t d = 0; count_padding && pool.round_up && d < pool.window.size(); ++d) {
    const Slide& slide = pool.window[d];
    if (slide.dilation == 1) continue;
    // ONNX's tests count the taps that overhang the padding here, and nowhere else.
    n.graph().require(
        equal(slide.positions(n.shape()[2 + d], true), slide.positions(n.shape()[2 + d])),
        "AveragePool is not supported with count_include_pad where ceil_mode makes a "
        "dilated window overhang");
  }
  return n.graph().call(average_pool(x.type, pool, count_padding), {x});
}

Convolution convolution_of(NodeImport& n, const TensorType& x, const TensorType& w) {
  return {window_over(n, x, filter_window(n, w)), n.integer("group", 1)};
}

void add_window_operators(OperatorTable& table) {
  table["Conv"] = [](NodeImport& n) {
    std::vector<Value> args{n.input(0), n.input(1)};
    if (n.has_input(2)) args.push_back(n.input(2));
    return convolve(n.graph(), args, convolution_of(n, n.type(0), n.type(1)));
  };
  table["DeformConv"] = deformable_conv;
  table["ConvTranspose"] = conv_transpose;
  table["Col2Im"] = [](NodeImport& n) {
    const Shape image = n.list(1);
    const Window window = explicit_window(n, Shape(image.size(), 1));
    return n.run(col2im(n.type(), image, n.list(2), window));
  };
  table["MaxPool"] = max_pool_of;
  table["MaxUnpool"] = max_unpool_of;
  table["AveragePool"] = [](NodeImport& n) { return average_pool_of(n, n.input()); };
  table["LpPool"] = [](NodeImport& n) {
    return n.run(lp_pool(n.type(), pool_of(n), n.integer("p", 2)));
  };
  table["GlobalAveragePool"] = [](NodeImport& n) { return global_pool(n, Reduction::mean); };
  table["GlobalMaxPool"] = [](NodeImport& n) { return global_pool(n, Reduction::max); };
  table["GlobalLpPool"] = [](NodeImport& n) -> Results {
    const int64_t order = n.integer("p", 2);
    if (order == 1 || order == 2) return global_pool(n, order == 1 ? Reduction::l1 : Reduction::l2);
    return n.run(lp_pool(n.type(), whole_image(n), order));
  };
}

}  // namespace hone::onnx
