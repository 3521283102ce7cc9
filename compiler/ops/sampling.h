#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ops/movement.h"

/// Operators that read an image between its pixels, as ONNX defines them. Coordinates are `f32`.
namespace hone::ops {

enum class Interpolation : uint8_t { nearest, linear, cubic };

/// How a place in the result maps to a coordinate in the input.
enum class Alignment : uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  corners,
  asymmetric,
  shifted,  ///< Half a place after `asymmetric`.
  crop,
};

enum class Rounding : uint8_t { half_down, half_up, down, up, up_if_shrinking };

struct ResizedAxis {
  Expr extent;
  Expr scale;
  Expr crop_begin;  ///< With `crop_end`, fractions of the axis, for `Alignment::crop`.
  Expr crop_end;
};

struct Resize {
  std::vector<ResizedAxis> axes;  ///< One for each axis of the input.
  Interpolation interpolation = Interpolation::nearest;
  Alignment alignment = Alignment::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_slope = -0.75;
  bool antialias = false;        ///< Widens the filter when shrinking.
  bool exclude_outside = false;  ///< Gives taps outside the input no weight.
  double outside_value = 0;      ///< For a crop that leaves the input.
};

Kernel resize(const TensorType& x, const Resize& options);

struct GridSample {
  Interpolation interpolation = Interpolation::linear;
  Border border = Border::constant;
  bool align_corners = false;
};

/// Samples x [n, c, ...] at `grid` [n, ..., rank], whose coordinates run from -1 to 1 and list the
/// innermost axis first.
Kernel grid_sample(const TensorType& x, const TensorType& grid, const GridSample& options);

/// The grid that the matrices `theta` [n, rank, rank + 1] make of an image of extents `spatial`.
Kernel affine_grid(const TensorType& theta, const Shape& spatial, bool align_corners);

struct RoiAlign {
  int64_t height = 1;
  int64_t width = 1;
  double scale = 1;
  int64_t samples = 0;  ///< Along each side of a bin; 0 takes about one for each pixel.
  bool half_pixel = true;
  bool take_max = false;
};

/// The most samples that any of the regions [count, 4] takes down and across a bin, as `i64[2]`.
Kernel roi_sample_counts(const TensorType& regions, const RoiAlign& options);

/// Takes x, the regions, and each region's place in the batch.
Kernel roi_align(const TensorType& x, const TensorType& regions, const TensorType& images,
                 const Shape& most_samples, const RoiAlign& options);

}  // namespace hone::ops
