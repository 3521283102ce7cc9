#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ops/window.h"

/// Convolutions over any number of spatial axes. Each takes x, w and optionally a bias.
namespace hone::ops {

struct Convolution {
  Window window;
  int64_t groups = 1;
  Layout layout;  ///< Of x and the result.
  Layout filter_layout;
  std::optional<TensorType> bias;
};

/// A kernel, and the shape under which callers see its result.
struct ReshapedKernel {
  Kernel kernel;
  Shape shape;
};

/// Throws `InputError` unless the ranks suit the window, and there is a group.
void check_convolution(const TensorType& x, const TensorType& w, const Window& window,
                       int64_t groups);

/// Throws `InputError` if the channels do not divide evenly.
Expr per_group(const Expr& channels, int64_t groups);

/// The extents of a filter's spatial axes.
Shape filter_sizes(const TensorType& w, const Layout& layout = {});

/// When there are groups and it is not depthwise, the kernel splits each channel axis into (group,
/// channel in group), so that every access stays affine.
ReshapedKernel convolution(const TensorType& x, const TensorType& w, const Convolution& options);

/// The gradient of a convolution: x is [batch, in, ...] and w is [in, out / groups, ...]. The
/// window's padding is cropped from the result, and negative padding extends it.
Kernel transposed_convolution(const TensorType& x, const TensorType& w, const Window& window,
                              int64_t groups, const std::optional<TensorType>& bias);

/// Sums patches [batch, channels * taps, places] into images of spatial extents `image`.
Kernel col2im(const TensorType& x, const Shape& image, const Shape& taps, const Window& window);

}  // namespace hone::ops
