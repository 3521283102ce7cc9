#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/ops/kernel_builder.h"

/// What convolutions and pools share: layouts, sliding windows and padding.
namespace hone::ops {

/// An image's index or shape, by role. A filter has its output channels where an image has its
/// batch. A role has two entries when its axis is split into groups.
struct ImageIndex {
  Index batch;
  Index channel;
  Index spatial;
};

/// Where the batch and channel axes are. The other axes are spatial.
struct Layout {
  size_t batch = 0;
  size_t channel = 1;

  /// `letters` such as "NHWC", or "HWIO" for a filter.
  static Layout parse(std::string_view letters, size_t rank);

  Index arrange(const ImageIndex& index) const;
  ImageIndex split(const Index& index, size_t channel_axes = 1) const;
};

/// How a window slides along one spatial axis.
struct Slide {
  Expr size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr before = 0;  ///< Padding.
  Expr after = 0;
  bool is_same = false;  ///< The padding is just enough for a place at each multiple of the stride.

  /// From the first tap to the last, both included.
  Expr span() const;

  /// How far the window can move in the padded axis; negative if it does not fit.
  Expr room(const Expr& extent) const;

  /// How many places the window takes. With `round_up` the last may overhang the padding, provided
  /// that it starts before the padding at the end does.
  Expr positions(const Expr& extent, bool round_up = false) const;
};

using Window = std::vector<Slide>;

/// An empty list stands for strides or dilations of 1, or for no padding. `pads` gives every axis's
/// padding before, then every axis's after.
Window make_window(const Shape& sizes, const std::vector<int64_t>& strides,
                   const std::vector<int64_t>& dilations, const std::vector<int64_t>& pads);

Shape taps_of(const Window& window);

/// Where tap `tap` of the window at `output` lies in the padded image.
Index tap_position(const Window& window, const Index& output, const Index& tap);

/// `x` with a border of `fill`: a stage named "padded", or `x` itself if the border is empty.
Operand padded(KernelBuilder& k, const Operand& x, const Index& before, const Index& after,
               const Expr& fill);

/// Pads the spatial axes of an image as `window` says.
Operand padded(KernelBuilder& k, const Operand& x, const Layout& layout, const Window& window,
               const Expr& fill);

}  // namespace hone::ops
