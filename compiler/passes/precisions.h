#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/backend.h"
#include "compiler/kernel/kernel.h"

/// Which narrower types should make a product faster on a target. These are estimates from its
/// shape; a search measures them.
namespace hone {

/// A way to compute a sum of `f32` products.
struct ProductForm {
  DType type = DType::f32;    ///< Of its factors.
  bool weights_only = false;  ///< The other factor stays `f32`.

  /// As a region's alternative, such as "bf16 weights". Decisions are stored under it.
  std::string name() const;
};

/// A symbolic extent counts as a moderate one.
double likely_points(const std::vector<Axis>& axes);

/// Whether the stage sums products of two tensors' elements, each of which many results share. A
/// depthwise convolution does not, nor does a matrix times a vector.
bool is_matrix_product(const Stage& stage);

class Precisions {
 public:
  /// With `has_caches`, a factor of a product of activations may be a cache, which no token should
  /// have to copy.
  Precisions(const Capabilities& capabilities, bool has_caches)
      : capabilities_(capabilities), has_caches_(has_caches) {}

  /// Whether the stage is faster if both its factors have this 16-bit type.
  bool multiplies_faster(const Stage& stage, DType type, bool has_weights) const;

  /// The 16-bit types that are cheap to widen.
  std::vector<DType> storage_types() const;

  /// The forms that should be faster than `f32`, the fastest first. Needs constants marked.
  std::vector<ProductForm> narrower_forms(const Kernel& kernel, const Stage& stage) const;

 private:
  Capabilities capabilities_;
  bool has_caches_;
};

}  // namespace hone
