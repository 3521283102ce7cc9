#include "compiler/ops/convolution.h"

#include "compiler/kernel/simplify.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// The channel axes of a convolution's operands, and the ones that it sums over.
struct Channels {
  Shape in;
  Shape out;
  Shape summed;
};

Channels channels_of(const Expr& image, const ImageIndex& filter, int64_t groups) {
  const Expr in = common_extent("the channels of the input and the filter",
                                per_group(image, groups), filter.channel[0]);
  const Expr out = per_group(filter.batch[0], groups);
  if (groups == 1) return {{in}, {out}, {in}};
  if (in == 1 && out == 1) return {{groups}, {groups}, {}};
  return {{groups, in}, {groups, out}, {in}};
}

}  // namespace

void check_convolution(const TensorType& x, const TensorType& w, const Window& window,
                       int64_t groups) {
  require_rank("the input", x, window.size() + 2);
  require_rank("the filter", w, window.size() + 2);
  if (groups < 1) throw InputError("there cannot be {} groups", groups);
}

Expr per_group(const Expr& channels, int64_t groups) {
  const std::optional<int64_t> known = channels.as_integer();
  if (known && *known % groups != 0) {
    throw InputError("{} channels do not divide into {} groups", *known, groups);
  }
  return simplify(channels / groups);
}

Shape filter_sizes(const TensorType& w, const Layout& layout) {
  require_rank_at_least("the filter", w, 3);
  return layout.split(w.shape).spatial;
}

ReshapedKernel convolution(const TensorType& x, const TensorType& w, const Convolution& options) {
  const Window& window = options.window;
  const Layout& layout = options.layout;
  check_convolution(x, w, window, options.groups);
  const ImageIndex image = layout.split(x.shape);
  const ImageIndex filter = options.filter_layout.split(w.shape);
  const Channels channels = channels_of(image.channel[0], filter, options.groups);
  const bool is_depthwise = channels.summed.empty();
  Shape positions;
  for (size_t d = 0; d < window.size(); ++d) {
    positions.push_back(window[d].positions(image.spatial[d]));
    if (positions[d].as_integer().value_or(1) <= 0 && image.spatial[d] != 0) {
      throw InputError("the filter spans {} elements, which is more than the padded input has",
                       window[d].span().as_integer().value_or(0));
    }
  }
  const Shape shape = layout.arrange({image.batch, channels.out, positions});

  KernelBuilder k(is_depthwise ? "depthwise" : "conv");
  const Operand in =
      k.input("x", {x.dtype, layout.arrange({image.batch, channels.in, image.spatial})});
  const Shape filter_in = is_depthwise ? Shape{1} : channels.summed;
  const Operand weight = k.input(
      "w", {w.dtype, options.filter_layout.arrange({channels.out, filter_in, taps_of(window)})});
  const Operand source = padded(k, in, layout, window, integer_constant(x.dtype, 0));
  const Operand sum = k.sum(
      "acc", shape, joined(channels.summed, taps_of(window)), [&](const Index& i, const Index& r) {
        const auto [batch, out, position] = layout.split(i, channels.out.size());
        const Index tap = from(r, channels.summed.size());
        const Index channel = is_depthwise ? out : with(out, out.size() - 1, r[0]);
        const Index pixel = layout.arrange({batch, channel, tap_position(window, position, tap)});
        const Index entry = options.filter_layout.arrange({out, {is_depthwise ? 0 : r[0]}, tap});
        return widen(source(pixel)) * widen(weight(entry));
      });

  const Shape seen = layout.arrange({image.batch, filter.batch, positions});
  if (!options.bias) return {k.finish({k.converted(sum, x.dtype)}), seen};
  const DType bias_type = expect_shape("the bias", *options.bias, filter.batch).dtype;
  const Operand bias = k.input("bias", {bias_type, channels.out});
  const Operand y = k.map("y", shape, [&](const Index& i) {
    return cast(x.dtype, sum(i) + widen(bias(layout.split(i, channels.out.size()).channel)));
  });
  return {k.finish({y}), seen};
}

Kernel col2im(const TensorType& x, const Shape& image, const Shape& taps, const Window& window) {
  require_rank("the input", x, 3);
  if (taps.size() != image.size()) throw InputError("the block and the image differ in rank");
  Shape positions;
  for (size_t d = 0; d < image.size(); ++d) {
    const Slide& slide = window[d];
    const Expr span = (taps[d] - 1) * slide.dilation + 1;
    positions.push_back((image[d] + slide.before + slide.after - span) / slide.stride + 1);
  }
  const Expr channels = x.shape[1] / element_count(taps);
  KernelBuilder k("col2im");
  const Operand in =
      k.input("x", {x.dtype, joined(joined({x.shape[0], channels}, taps), positions)});
  return k.finish(
      {k.sum("y", joined({x.shape[0], channels}, image), taps, [&](const Index& i, const Index& r) {
        Index source = joined({i[0], i[1]}, r);
        Expr covers = integer_constant(DType::boolean, 1);
        for (size_t d = 0; d < image.size(); ++d) {
          const Expr start = i[2 + d] + window[d].before - r[d] * window[d].dilation;
          source.push_back(start / window[d].stride);
          covers =
              covers & equal(start % window[d].stride, 0) & in_range(source.back(), positions[d]);
        }
        return select(covers, in(source), integer_constant(x.dtype, 0));
      })});
}

}  // namespace hone::ops
