#include "compiler/ops/sampling.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/formulas.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

Expr real(const Expr& x) { return cast(DType::f32, x); }
Expr whole(const Expr& x) { return cast(DType::i64, x); }

DType blend_type(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

Expr from_blend(DType dtype, const Expr& x) { return cast(dtype, is_float(dtype) ? x : round(x)); }

int64_t radius_of(Interpolation interpolation) {
  return interpolation == Interpolation::cubic ? 2 : 1;
}

/// The weight of a tap at `offset` from the sample: a tent, or Keys's cubic with that `slope` at 1.
Expr filter(Interpolation interpolation, const Expr& offset, double slope) {
  const Expr d = abs(offset);
  if (interpolation == Interpolation::linear) return relu(1.0 - d);
  const Expr inner = (d * (slope + 2) - (slope + 3)) * d * d + 1.0;
  const Expr outer = (((d - 5.0) * d + 8.0) * d - 4.0) * slope;
  return select(less_equal(d, like(d, 1)), inner, select(less(d, like(d, 2)), outer, like(d, 0)));
}

Expr source_coordinate(Alignment alignment, const ResizedAxis& axis, const Expr& old_extent,
                       const Expr& position) {
  const Expr x = real(position);
  const Expr centred = (x + 0.5) / axis.scale - 0.5;
  const Expr last = real(old_extent - 1);
  const Expr gaps = real(maximum(axis.extent - 1, 1));
  switch (alignment) {
    case Alignment::half_pixel:
      return centred;
    case Alignment::half_pixel_symmetric:
      return centred + (real(old_extent) - real(axis.extent) / axis.scale) * 0.5;
    case Alignment::pytorch_half_pixel:
      return select(less(1, axis.extent), centred, like(x, 0));
    case Alignment::corners:
      return x * last / gaps;
    case Alignment::asymmetric:
      return x / axis.scale;
    case Alignment::shifted:
      return (x + 0.5) / axis.scale;
    case Alignment::crop:
      return select(less(1, axis.extent),
                    axis.crop_begin * last + x * (axis.crop_end - axis.crop_begin) * last / gaps,
                    (axis.crop_begin + axis.crop_end) * 0.5 * last);
  }
  HONE_UNREACHABLE();
}

Expr rounded(Rounding rounding, const Expr& at, const Expr& scale) {
  if (rounding == Rounding::up_if_shrinking)
    return select(less(scale, like(scale, 1)), ceil(at), floor(at));
  if (rounding == Rounding::half_down) return ceil(at - 0.5);
  if (rounding == Rounding::half_up) return floor(at + 0.5);
  return rounding == Rounding::down ? floor(at) : ceil(at);
}

/// Resizes one axis after another, since the filters are separable.
class Resizer {
 public:
  Resizer(const TensorType& x, const Resize& options) : x_(x), options_(options) {
    for (size_t d = 0; d < x.shape.size(); ++d) {
      const ResizedAxis& axis = options.axes[d];
      const bool is_cropped = options.alignment == Alignment::crop &&
                              (axis.crop_begin != zero_ || axis.crop_end != one_);
      if (is_cropped || axis.scale != one_ || axis.extent != x.shape[d]) resized_.push_back(d);
      shape_.push_back(axis.extent);
    }
  }

  Kernel build() {
    Operand image = k_.input("x", x_);
    const bool is_nearest = options_.interpolation == Interpolation::nearest;
    if (!is_nearest) {
      for (const size_t d : blending_order()) image = blend_along(image, d);
    }
    // Every row reads the same columns, which take longer to work out than to look up.
    std::optional<Operand> columns;
    const size_t last = shape_.size() - 1;
    if (is_nearest && resized_.size() > 1 && resized_.back() == last && !whole_scale(last)) {
      columns =
          k_.map("columns", {shape_[last]}, [&](const Index& i) { return nearest(last, i[0]); });
    }
    return k_.finish({k_.map("y", shape_, [&](const Index& i) {
      Index source = i;
      Expr inside = integer_constant(DType::boolean, 1);
      for (const size_t d : resized_) {
        if (is_nearest) source[d] = nearest(d, i[d]);
        if (columns && d == last) source[d] = clip((*columns)({i[d]}), 0, x_.shape[d] - 1);
        if (options_.alignment != Alignment::crop) continue;
        const Expr at = coordinate(d, i[d]);
        inside = inside & less_equal(zero_, at) & less_equal(at, real(x_.shape[d] - 1));
      }
      const Expr value = image.dtype() == x_.dtype ? image(source) : from_blend(x_.dtype, image(i));
      return select(inside, value, like(value, options_.outside_value));
    })});
  }

 private:
  /// Blending along the last axis gathers, so it goes where the image is smallest.
  std::vector<size_t> blending_order() const {
    const bool shrinks = std::ranges::any_of(resized_, [&](size_t d) {
      const Expr& scale = options_.axes[d].scale;
      return scale->op == Op::constant && scale->real < 1;
    });
    return shrinks ? resized_ : std::vector(resized_.rbegin(), resized_.rend());
  }

  Expr coordinate(size_t d, const Expr& position) const {
    return source_coordinate(options_.alignment, options_.axes[d], x_.shape[d], position);
  }

  /// How often each element repeats along `d`, if all do equally often.
  std::optional<int64_t> whole_scale(size_t d) const {
    const Expr& scale = options_.axes[d].scale;
    const Rounding rounding = options_.rounding;
    const bool rounds_halves = rounding == Rounding::half_down || rounding == Rounding::half_up;
    const bool repeats = options_.alignment == Alignment::asymmetric
                             ? rounding == Rounding::down || rounding == Rounding::up_if_shrinking
                             : options_.alignment == Alignment::half_pixel && rounds_halves;
    if (repeats && scale->op == Op::constant && scale->real >= 1 && scale->real <= INT32_MAX &&
        scale->real == std::floor(scale->real)) {
      return static_cast<int64_t>(scale->real);
    }
    return std::nullopt;
  }

  Expr nearest(size_t d, const Expr& position) const {
    if (const auto times = whole_scale(d)) return minimum(position / *times, x_.shape[d] - 1);
    const Expr at = rounded(options_.rounding, coordinate(d, position), options_.axes[d].scale);
    return clip(whole(at), 0, x_.shape[d] - 1);
  }

  Operand blend_along(const Operand& image, size_t d) {
    const ResizedAxis& axis = options_.axes[d];
    const Expr stretch = options_.antialias ? minimum(axis.scale, one_) : one_;
    const Expr radius = radius_of(options_.interpolation);
    const Expr reach = options_.antialias ? whole(ceil(real(radius) / stretch)) : radius;
    const Shape table{axis.extent, 2 * reach};
    const auto named = [&](const char* stem) { return fmt::format("{}{}", stem, d); };

    const Operand first = k_.map(named("first"), {axis.extent}, [&](const Index& i) {
      return whole(floor(coordinate(d, i[0]))) - reach + 1;
    });
    Operand weight = k_.map(named("weight"), table, [&](const Index& i) {
      const Expr tap = first({i[0]}) + i[1];
      const Expr value = filter(options_.interpolation, (real(tap) - coordinate(d, i[0])) * stretch,
                                options_.cubic_slope);
      return options_.exclude_outside ? select(in_range(tap, x_.shape[d]), value, zero_) : value;
    });
    if (options_.antialias || options_.exclude_outside) {
      const Operand total =
          k_.sum(named("total"), {table[0]}, {table[1]},
                 [&](const Index& i, const Index& r) { return weight({i[0], r[0]}); });
      weight =
          k_.map(named("share"), table, [&](const Index& i) { return weight(i) / total({i[0]}); });
    }
    const DType blend = blend_type(x_.dtype);
    return k_.sum(named("along"), with(image.shape(), d, axis.extent), {table[1]},
                  [&](const Index& i, const Index& r) {
                    const Expr tap = clip(first({i[d]}) + r[0], 0, x_.shape[d] - 1);
                    return cast(blend, image(with(i, d, tap))) * cast(blend, weight({i[d], r[0]}));
                  });
  }

  const Expr zero_ = float_constant(DType::f32, 0);
  const Expr one_ = float_constant(DType::f32, 1);
  const TensorType& x_;
  const Resize& options_;
  KernelBuilder k_{"resize"};
  std::vector<size_t> resized_;
  Shape shape_;
};

/// The pixel that stands in for `tap`, which may lie outside the image.
Expr bordered(const GridSample& options, const Expr& tap, const Expr& extent) {
  if (options.border == Border::constant) return tap;
  if (options.border == Border::edge) return clip(tap, 0, extent - 1);
  // The mirror stands on the outermost pixel's centre if corners are aligned, or else on its edge.
  const Expr period = options.align_corners ? maximum(2 * extent - 2, 1) : 2 * extent;
  return minimum(tap % period, period - tap % period - (options.align_corners ? 0 : 1));
}

/// A region along one axis, in the input's pixels.
struct Bins {
  Expr start;
  Expr size;
  Expr samples;
};

/// Axis 0 runs down the image and axis 1 across; a region is (left, top, right, bottom).
Bins bins_of(const Operand& regions, const Expr& region, int64_t axis, const RoiAlign& options) {
  const auto edge = [&](int64_t n) {
    return real(regions({region, n})) * options.scale - (options.half_pixel ? 0.5 : 0.0);
  };
  Expr length = edge(3 - axis) - edge(1 - axis);
  if (!options.half_pixel) length = maximum(length, like(length, 1));
  const Expr size = length / static_cast<double>(axis == 0 ? options.height : options.width);
  return {edge(1 - axis), size,
          options.samples > 0 ? options.samples : maximum(whole(ceil(size)), 0)};
}

/// Along one axis: the two pixels around each sample of each bin of each region, and their weights.
struct Taps {
  Operand samples;  ///< In a bin of each region.
  Operand pixel;    ///< -1 for a sample that lies outside the image.
  Operand weight;
};

Taps taps_of(KernelBuilder& k, const Operand& regions, int64_t axis, const Expr& extent,
             const Expr& most_samples, const RoiAlign& options) {
  const auto named = [&](const char* stem) { return fmt::format("{}{}", stem, axis); };
  const auto position = [&](const Index& i) {
    const Bins bins = bins_of(regions, i[0], axis, options);
    return bins.start + real(i[1]) * bins.size +
           (real(i[3]) + 0.5) * bins.size / real(bins.samples);
  };
  const auto held = [&](const Index& i) { return minimum(relu(position(i)), real(extent - 1)); };
  const Shape table{regions.shape()[0], axis == 0 ? options.height : options.width, 2,
                    most_samples};
  Taps taps;
  taps.samples = k.map(named("samples"), {table[0]}, [&](const Index& i) {
    return bins_of(regions, i[0], axis, options).samples;
  });
  taps.pixel = k.map(named("pixel"), table, [&](const Index& i) {
    const Expr at = position(i);
    return select(less_equal(like(at, -1), at) & less_equal(at, real(extent)),
                  minimum(whole(floor(held(i))) + i[2], extent - 1), -1);
  });
  taps.weight = k.map(named("weight"), table, [&](const Index& i) {
    const Expr weight = 1.0 - abs(floor(held(i)) + real(i[2]) - held(i));
    return select(is_nan(weight), like(weight, 0), weight);
  });
  return taps;
}

Operand regions_input(KernelBuilder& k, const TensorType& regions) {
  require_rank("the regions", regions, 2);
  return k.input("regions", expect_shape("the regions", regions, {regions.shape[0], 4}));
}

}  // namespace

Kernel resize(const TensorType& x, const Resize& options) { return Resizer(x, options).build(); }

Kernel grid_sample(const TensorType& x, const TensorType& grid, const GridSample& options) {
  require_rank_at_least("the input", x, 3);
  require_rank("the grid", grid, x.shape.size());
  const size_t rank = x.shape.size() - 2;
  const Shape positions = part(grid.shape, 1, rank + 1);
  const Shape grid_shape = joined(joined({x.shape[0]}, positions), {std::ssize(positions)});
  const bool is_nearest = options.interpolation == Interpolation::nearest;
  const int64_t radius = radius_of(options.interpolation);
  KernelBuilder k("grid_sample");
  const Operand in = k.input("x", x);
  const Operand points = k.input("grid", expect_shape("the grid", grid, grid_shape));
  std::vector<Operand> coordinates;
  for (size_t d = 0; d < rank; ++d) {
    const Expr extent = real(x.shape[2 + d]);
    coordinates.push_back(
        k.map(fmt::format("at{}", d), without(grid_shape, rank + 1), [&](const Index& i) {
          const Expr from_edge =
              real(points(joined(i, {static_cast<int64_t>(rank - 1 - d)}))) + 1.0;
          const Expr at = options.align_corners ? from_edge * 0.5 * (extent - 1.0)
                                                : (from_edge * extent - 1.0) * 0.5;
          return clip(at, like(at, -0x1p30), like(at, 0x1p30));
        }));
  }
  const Operand blend = k.sum(
      "blend", joined(part(x.shape, 0, 2), positions), Shape(is_nearest ? 0 : rank, 2 * radius),
      [&](const Index& i, const Index& r) {
        Index pixel{i[0], i[1]};
        Expr inside = integer_constant(DType::boolean, 1);
        Expr weight = float_constant(DType::f32, 1);
        for (size_t d = 0; d < rank; ++d) {
          const Expr at = coordinates[d](without(i, 1));
          const Expr tap = is_nearest ? whole(round(at)) : whole(floor(at)) - radius + 1 + r[d];
          if (!is_nearest) weight = weight * filter(options.interpolation, real(tap) - at, -0.75);
          pixel.push_back(bordered(options, tap, x.shape[2 + d]));
          inside = inside & in_range(pixel.back(), x.shape[2 + d]);
        }
        const Expr value = select(inside, in(pixel), integer_constant(x.dtype, 0));
        const DType type = blend_type(x.dtype);
        return is_nearest ? value : cast(type, value) * cast(type, weight);
      });
  return k.finish({k.converted(blend, x.dtype)});
}

Kernel affine_grid(const TensorType& theta, const Shape& spatial, bool align_corners) {
  require_rank("theta", theta, 3);
  require_float("theta", theta);
  const int64_t rank = std::ssize(spatial);
  KernelBuilder k("affine_grid");
  const Operand matrix =
      k.input("theta", expect_shape("theta", theta, {theta.shape[0], rank, rank + 1}));
  return k.finish(
      {k.map("y", joined(joined({theta.shape[0]}, spatial), {rank}), [&](const Index& i) {
        const auto entry = [&](int64_t column) { return widen(matrix({i[0], i.back(), column})); };
        Expr value = entry(rank);
        for (int64_t d = 0; d < rank; ++d) {
          const Expr twice = cast(value->dtype, 2 * i[1 + d] + (align_corners ? 0 : 1));
          const Expr span = cast(value->dtype, maximum(spatial[d] - (align_corners ? 1 : 0), 1));
          value = value + entry(rank - 1 - d) * (twice / span - 1.0);
        }
        return cast(theta.dtype, value);
      })});
}

Kernel roi_sample_counts(const TensorType& regions, const RoiAlign& options) {
  KernelBuilder k("roi_sample_counts");
  const Operand boxes = regions_input(k, regions);
  const Operand most =
      k.reduce("most", {2}, Combiner::max, {regions.shape[0]}, [&](const Index& i, const Index& r) {
        return select(equal(i[0], 0), bins_of(boxes, r[0], 0, options).samples,
                      bins_of(boxes, r[0], 1, options).samples);
      });
  return k.finish({k.map("y", {2}, [&](const Index& i) { return maximum(most(i), 1); })});
}

Kernel roi_align(const TensorType& x, const TensorType& regions, const TensorType& images,
                 const Shape& most_samples, const RoiAlign& options) {
  require_rank("the input", x, 4);
  require_float("the input", x);
  KernelBuilder k("roi_align");
  const Operand in = k.input("x", x);
  const Operand boxes = regions_input(k, regions);
  const Operand image =
      k.input("images", expect_shape("the batch indices", images, {regions.shape[0]}));
  const Combiner combiner = options.take_max ? Combiner::max : Combiner::sum;
  const DType type = working_type(x.dtype);
  // Channels share their taps, so vectors run along them.
  const Operand pixels = k.map("pixels", joined(without(x.shape, 1), {x.shape[1]}),
                               [&](const Index& i) { return in({i[0], i[3], i[1], i[2]}); });
  const Taps down = taps_of(k, boxes, 0, x.shape[2], most_samples[0], options);
  const Taps across = taps_of(k, boxes, 1, x.shape[3], most_samples[1], options);
  // The inner axes are a sample's row and column, then the row and column of one of its corners.
  const auto corner = [&](const Index& i, const Index& r) {
    const Index row{i[0], i[2], r[2], r[0]};
    const Index column{i[0], i[3], r[3], r[1]};
    const Expr pixel =
        pixels({checked(whole(image({i[0]})), x.shape[0]), checked(down.pixel(row), x.shape[2]),
                checked(across.pixel(column), x.shape[3]), i[1]});
    const Expr is_inside = less_equal(0, down.pixel(row)) & less_equal(0, across.pixel(column));
    const Expr value = widen(select(is_inside, pixel, like(pixel, 0))) *
                       cast(type, down.weight(row) * across.weight(column));
    if (options.samples > 0) return value;
    return select(less(r[0], down.samples({i[0]})) & less(r[1], across.samples({i[0]})), value,
                  identity_of(combiner, type));
  };
  const Shape shape{regions.shape[0], x.shape[1], options.height, options.width};
  const Operand pooled = k.reduce("pooled", shape, combiner, joined(most_samples, {2, 2}), corner);
  return k.finish({k.map("y", shape, [&](const Index& i) {
    const Expr count = down.samples({i[0]}) * across.samples({i[0]});
    const Expr value = options.take_max ? pooled(i) : pooled(i) / cast(type, count);
    return cast(x.dtype, select(less(0, count), value, like(value, 0)));
  })});
}

}  // namespace hone::ops
