#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/nest.h"

namespace hone {

/// A nest that sums the products of two tensors' elements, which it may convert first:
///
///     y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < k)
///
/// A set of axes has a bit for each of the nest's. Nothing here depends on symbolic sizes.
struct Product {
  struct Factor {
    std::string tensor;
    DType type;  ///< As it is stored.
    uint64_t axes = 0;
    uint64_t contiguous_axes = 0;  ///< A step along one of these reaches the next element.
    uint64_t even_axes = 0;        ///< Every step along one of these goes equally far.
  };

  DType sum_type;
  std::array<Factor, 2> factors;
  size_t stored_axes = 0;                       ///< The reduced ones follow them.
  std::vector<std::optional<int64_t>> extents;  ///< Nothing for a symbolic one.
};

std::optional<Product> product_of(const Structure& structure, const Nest& nest);

/// Factor 0 or 1 of a product's term, less its conversion.
const Expr& unconverted_factor(const Expr& term, size_t factor);

}  // namespace hone
