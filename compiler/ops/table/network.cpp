#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/shapes.h"
#include "compiler/ops/table/call.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

using Call = OperatorCall;

std::optional<TensorType> optional_type(Call& c, size_t n) {
  return n < c.arg_count() ? std::optional(c.type(n)) : std::nullopt;
}

Layout layout_of(Call& c, const char* name) {
  require_rank_at_least("the input", c.type(), 3);
  return c.has(name) ? Layout::parse(c.text(name), c.rank()) : Layout();
}

/// A list of `count` numbers, which may be given as one number or as a shorter list to repeat.
std::vector<int64_t> repeated(Call& c, const char* name, size_t count) {
  std::vector<int64_t> list = c.has(name) ? c.integers(name) : std::vector<int64_t>();
  const size_t given = list.size();
  while (given > 0 && count % given == 0 && list.size() < count) {
    list.push_back(list[list.size() - given]);
  }
  return list;
}

Window window_of(Call& c, const Shape& sizes) {
  const size_t rank = sizes.size();
  return make_window(sizes, repeated(c, "strides", rank), repeated(c, "dilation", rank),
                     repeated(c, "padding", 2 * rank));
}

Value convolve_operands(Call& c, size_t spatial_rank) {
  require_rank("the input", c.type(0), spatial_rank + 2);
  require_rank("the filter", c.type(1), spatial_rank + 2);
  const Layout filter = layout_of(c, "kernel_layout");
  std::vector<Value> args{c.arg(0), c.arg(1)};
  if (c.arg_count() > 2) args.push_back(c.arg(2));
  return convolve(c.graph(), args,
                  {window_of(c, filter_sizes(c.type(1), filter)), c.integer("groups", 1),
                   layout_of(c, "layout"), filter});
}

bool takes_max(Call& c) {
  const std::string kind = c.text("kind");
  if (kind != "max" && kind != "avg") throw InputError(R"(the kind must be "max" or "avg")");
  return kind == "max";
}

Value pool_operand(Call& c) {
  const Layout layout = layout_of(c, "layout");
  if (c.sizes("window").empty()) throw InputError("the window is empty");
  const std::vector<int64_t> sizes = repeated(c, "window", c.rank() - 2);
  const Pool pool{window_of(c, {sizes.begin(), sizes.end()}), c.flag("ceil_mode"), layout};
  return c.run(takes_max(c) ? max_pool(c.type(), pool)
                            : average_pool(c.type(), pool, c.flag("count_include_pad")));
}

Value global_pool_operand(Call& c) {
  const Layout layout = layout_of(c, "layout");
  return reduce(c.graph(), takes_max(c) ? Reduction::max : Reduction::mean, c.arg(0),
                layout.split(first_axes(c.rank())).spatial, true);
}

void add_contractions(OperatorTable& table) {
  table["matmul"] = [](Call& c) { return c.run(matmul(c.type(0), c.type(1))); };
  table["dense"] = [](Call& c) { return c.run(dense(c.type(0), c.type(1), optional_type(c, 2))); };
  table["einsum"] = [](Call& c) {
    return c.run(einsum(c.text("equation"), types_of(c.all_args())));
  };
  for (const size_t rank : {1, 2, 3}) {
    table[fmt::format("conv{}d", rank)] = [=](Call& c) { return convolve_operands(c, rank); };
  }
  table["conv_transpose"] = [](Call& c) {
    return c.run(transposed_convolution(c.type(0), c.type(1), window_of(c, filter_sizes(c.type(1))),
                                        c.integer("groups", 1), optional_type(c, 2)));
  };
}

void add_normalizations(OperatorTable& table) {
  table["softmax"] = [](Call& c) { return c.run(softmax(c.type(), {c.axis(-1)})); };
  table["log_softmax"] = [](Call& c) { return c.run(log_softmax(c.type(), {c.axis(-1)})); };
  for (const bool subtract_mean : {true, false}) {
    table[subtract_mean ? "layer_norm" : "rms_norm"] = [=](Call& c) {
      return c.run(layer_norm(c.type(), {axes_from(c.axis(-1), c.rank()), c.real("epsilon", 1e-5),
                                         subtract_mean, optional_type(c, 1), optional_type(c, 2)}));
    };
  }
  table["l2_normalize"] = [](Call& c) {
    return c.run(l2_normalize(c.type(), c.axes(), c.real("eps", 1e-12)));
  };
  table["lrn"] = [](Call& c) {
    const LocalResponse usual;
    return c.run(lrn(c.type(), {c.integer("size"), c.axis(1), c.real("alpha", usual.alpha),
                                c.real("beta", usual.beta), c.real("bias", usual.bias)}));
  };
}

void add_bit_operators(OperatorTable& table) {
  table["binarize_pack"] = [](Call& c) { return c.run(binarize_pack(c.type(), c.axis(-1))); };
  table["binary_dense"] = [](Call& c) { return c.run(binary_dense(c.type(0), c.type(1))); };
  table["bitpack"] = [](Call& c) {
    const size_t plane_axis = normalize_axis(c.integer("bit_axis", 0), c.rank() + 1);
    return c.run(
        bitpack(c.type(), c.integer("bits"), c.axis(-1), plane_axis, c.dtype("dtype", DType::u32)));
  };
}

}  // namespace

void add_network_operators(OperatorTable& table) {
  add_contractions(table);
  add_normalizations(table);
  add_bit_operators(table);
  table["pool"] = pool_operand;
  table["global_pool"] = global_pool_operand;
  table["region"] = [](Call& c) {
    return region(c.graph(), c.arg(0),
                  {c.integer("anchors"), c.integer("classes"), c.integer("coords", 4),
                   c.flag("softmax", true)});
  };
}

}  // namespace hone::ops
