#include "compiler/ops/deformable.h"

#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// Each axis doubles the reads.
constexpr size_t most_spatial_axes = 3;

/// The image at `index`, then the fractional `position`, then `channel`.
Expr interpolate(const Operand& image, const Index& index, const Index& position,
                 const Expr& channel) {
  if (position.empty()) return widen(image(joined(index, {channel})));
  const Expr& extent = image.shape()[index.size()];
  const Expr lower = floor(position[0]);
  const auto side = [&](int64_t step, const Expr& weight) {
    const Expr place = cast(DType::i64, lower) + step;
    const Index inside = joined(index, {minimum(maximum(place, 0), extent - 1)});
    return select(in_range(place, extent),
                  weight * interpolate(image, inside, from(position, 1), channel), like(weight, 0));
  };
  return side(0, 1.0 - (position[0] - lower)) + side(1, position[0] - lower);
}

/// What each tap reads, as [batch, places..., taps, groups, channels in a group]. With the channels
/// last, one position serves whole vectors.
Kernel deformed_taps(const TensorType& x, const Window& window, const Deformation& deformation) {
  const auto& [offsets, mask, groups] = deformation;
  const Expr& batch = x.shape[0];
  const Expr channels = per_group(x.shape[1], groups);
  const Expr taps = element_count(taps_of(window));
  const size_t rank = window.size();
  Shape places;
  for (size_t d = 0; d < rank; ++d) places.push_back(window[d].positions(x.shape[2 + d]));

  KernelBuilder k("deformed_taps");
  const Operand in = k.input("x", x);
  const Shape of_offsets = joined({batch, taps * groups * std::ssize(window)}, places);
  const Operand moves = k.input("offsets", expect_shape("the offsets", offsets.type, of_offsets));
  std::optional<Operand> weights;
  if (mask)
    weights =
        k.input("mask", expect_shape("the mask", mask->type, with(of_offsets, 1, taps * groups)));
  const Operand image =
      k.map("image", joined(without(x.shape, 1), {x.shape[1]}),
            [&](const Index& i) { return in(inserted(part(i, 0, rank + 1), 1, i.back())); });
  const auto element = [&](const Index& i) {
    const Index place = part(i, 1, rank + 1);
    const Expr &tap = i[rank + 1], &group = i[rank + 2];
    const Expr slot = group * taps + tap;
    Index position = tap_position(window, place, unflatten_index(tap, taps_of(window)));
    for (int64_t d = 0; d < std::ssize(window); ++d) {
      const Expr move = widen(moves(joined({i[0], slot * std::ssize(window) + d}, place)));
      position[d] = cast(move->dtype, position[d] - window[d].before) + move;
    }
    const Expr value = interpolate(image, {i[0]}, position, group * channels + i.back());
    return weights ? value * widen((*weights)(joined({i[0], slot}, place))) : value;
  };
  return k.finish({k.map("y", joined(joined({batch}, places), {taps, groups, channels}), element)});
}

}  // namespace

Value deformable_convolution(Emitter& graph, const std::vector<Value>& args,
                             const Convolution& options, const Deformation& deformation) {
  const TensorType& x = args[0].type;
  const Shape& filter = args[1].type.shape;
  check_convolution(x, args[1].type, options.window, options.groups);
  require_float("the input", x);
  if (options.window.size() > most_spatial_axes)
    throw InputError("it has more than {} spatial axes", most_spatial_axes);
  if (deformation.groups < 1) throw InputError("there must be at least one group of offsets");
  std::vector<Value> sampled{args[0], deformation.offsets};
  if (deformation.mask) sampled.push_back(*deformation.mask);
  std::vector<Value> factors = args;
  factors[0] = graph.call(deformed_taps(x, options.window, deformation), sampled);

  const Shape places = part(factors[0].type.shape, 1, options.window.size() + 1);
  const Expr taps = element_count(from(filter, 2));
  const Shape shape{x.shape[0], options.groups, per_group(filter[0], options.groups),
                    element_count(places)};
  KernelBuilder k("deformed_conv");
  const Operand read =
      k.input("taps", {factors[0].type.dtype, {shape[0], shape[3], taps, shape[1], filter[1]}});
  const Operand w = k.input("w", {args[1].type.dtype, {shape[1], shape[2], filter[1], taps}});
  const Operand sums = k.sum("sums", shape, {taps, filter[1]}, [&](const Index& i, const Index& r) {
    return read({i[0], i[3], r[0], i[1], r[1]}) * widen(w({i[1], i[2], r[1], r[0]}));
  });
  std::optional<Operand> bias;
  if (args.size() > 2) bias = k.input("bias", {args[2].type.dtype, {shape[1], shape[2]}});
  const Operand y = k.map("y", shape, [&](const Index& i) {
    return cast(x.dtype, bias ? sums(i) + widen((*bias)({i[1], i[2]})) : sums(i));
  });
  const Kernel kernel = k.finish({y});
  factors[0] = graph.reshape(factors[0], read.shape());
  factors[1] = graph.reshape(factors[1], w.shape());
  if (bias) factors[2] = graph.reshape(factors[2], bias->shape());
  return graph.reshape(graph.call(kernel, factors), joined({shape[0], filter[0]}, places));
}

}  // namespace hone::ops
