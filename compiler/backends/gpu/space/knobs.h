#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "compiler/schedule/choices.h"
#include "compiler/schedule/nest.h"

/// The choices that several of a GPU's schedulers have in common.
namespace hone::gpu {

/// Neighbouring points that a thread takes together, so that it can load them as one vector.
inline constexpr int64_t vector_run = 4;

/// The least power of two that covers `count`, and the greatest that it covers.
inline int64_t covering(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(count, 1))));
}
inline int64_t within(int64_t count) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(count, 1))));
}

/// Into how many parts blocks may split the nest's reduction. Each part holds all results in
/// scratch, and this keeps that to 128 MiB of `f32`.
int64_t most_parts(const Nest& nest, const Bindings& sizes);

/// Offers the first count, and the others up to `most`; 0 stands for all. The guesses are the
/// counts nearest to `large` and `small`.
Knob<int64_t> add_counts(ChoiceList& list, const std::string& name, std::vector<int64_t> counts,
                         int64_t most, int64_t large, int64_t small);

using Pair = std::array<int64_t, 2>;  ///< Rows, then columns.

/// The stored axes of a sum of products, by which factors vary along them.
struct Matrices {
  std::vector<Axis> batch;
  std::array<std::vector<Axis>, 2> sides;  ///< The columns are the nearer to being contiguous.
};

Matrices matrices_of(const Nest& nest);

/// Offers the pairs, each cut down to `most`. The guesses are among them.
Knob<Pair> add_pairs(ChoiceList& list, const std::string& name, std::vector<Pair> wanted, Pair most,
                     const std::array<Pair, 2>& guesses);

/// The order in which to join the nest's reduced axes.
Knob<std::string> add_reduction_order(ChoiceList& list, const Nest& nest, const Bindings& sizes);

/// Whether to pack the nest's constants.
Knob<std::vector<Pack>> add_packs(ChoiceList& list, const Structure& structure, const Nest& nest);

}  // namespace hone::gpu
