#pragma once

#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace hone {

/// result[n..., k, h, w] = sum(image[n..., c, h * stride + r, w * stride + s] *
/// weights[g..., k, c, r, s]), in any layout. The weights are constant.
struct Convolution {
  Expr image;
  Expr weights;
  std::vector<Axis> batch;
  std::vector<Axis> groups;  ///< Those of `batch` that the weights have too.
  Axis k, h, w, c, r, s;
  int stride;

  int window() const { return static_cast<int>(r.extent->integer); }
  /// How many of the image's rows a tile of results reads. Each transform has that many products.
  int span_of(int tile) const { return (tile - 1) * stride + window(); }

  /// `axes` after those of the batch, or of the groups.
  std::vector<Axis> batched(const std::vector<Axis>& axes) const;
  std::vector<Axis> grouped(const std::vector<Axis>& axes) const;
};

/// A convolution whose results are cut into squares, as Winograd's algorithm and its guard see it.
struct TiledConvolution : Convolution {
  size_t stage;        ///< Its place in the kernel.
  int tile;            ///< The side of a square of results.
  int size;            ///< Of a transformed tile, and of what it reads.
  int step;            ///< From one tile to the next, in the image.
  Axis rows, columns;  ///< Of tiles. They are named like `h` and `w`.
  /// The image in whole tiles, channels last. The kernel's own padding is folded in.
  Stage padded;
};

/// The kernel's first convolution that Winograd's algorithm can compute in tiles of this side. Its
/// sums are in `f32`, or else in `i32` and of products of bytes.
std::optional<TiledConvolution> tile_convolution(const Kernel& kernel, int tile,
                                                 DType sum_type = DType::f32);

/// The tensor that `TiledConvolution::padded` surrounds with zeros.
struct UnpaddedImage {
  std::vector<Axis> pixels;  ///< The padded image's axes without the channel, at its own extents.
  Expr element;              ///< A load at those and the channel.
  Bindings position;         ///< Its row and column, from those of the padded image.
};

/// Nothing if the padding does more than that.
std::optional<UnpaddedImage> unpadded_image(const Kernel& kernel, const TiledConvolution& conv);

/// A load of `stage` at its own axes, except for those that `position` binds.
Expr element_of(const Stage& stage, const Bindings& position = {});

}  // namespace hone
