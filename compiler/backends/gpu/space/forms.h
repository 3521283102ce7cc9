#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <string>
#include <vector>

#include "compiler/backends/gpu/space/grid.h"
#include "compiler/schedule/space.h"

/// The shapes of loops in a GPU's space. Each adds its choices to a menu, and turns any combination
/// of their options into legal loops, shrinking what would not fit the extents or the device.
namespace hone::gpu {

/// Neighbouring points that a thread takes together, so that it can load them as one vector.
inline constexpr int64_t vector_run = 4;

using Options = std::vector<size_t>;
using Form = std::function<std::vector<StageSchedule>(const Options&)>;

/// One choice among values.
template <typename T>
struct Knob {
  size_t choice = 0;
  std::vector<T> values;

  const T& operator()(const Options& options) const {
    return values[values.size() == 1 ? 0 : options[choice]];
  }
};

struct Menu {
  std::vector<Choice> choices;
  std::array<Options, 2> guesses;  ///< One for a large problem, and one for a small one.

  /// A lone value is no choice. The guesses are places among the values.
  template <typename T>
  Knob<T> add(const std::string& name, std::vector<T> values, std::vector<std::string> texts,
              size_t large = 0, size_t small = 0) {
    Knob<T> knob{choices.size(), std::move(values)};
    if (knob.values.size() == 1) return knob;
    choices.push_back({name, std::move(texts)});
    guesses[0].push_back(large);
    guesses[1].push_back(small);
    return knob;
  }

  /// Keeps the first number, and those up to `most`. The guesses are numbers.
  Knob<int64_t> numbers(const std::string& name, std::vector<int64_t> values, int64_t most,
                        int64_t large, int64_t small);
  Knob<int64_t> flag(const std::string& name, bool is_open, const char* no, const char* yes,
                     bool guess);

  /// The orders in which to join reduced axes, and whether to pack the nest's constants.
  Knob<std::string> orders(const Nest& nest, const Bindings& sizes);
  Knob<std::vector<Pack>> packs(const Structure& structure, const Nest& nest);
};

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

/// Each thread reads what it needs from global memory. Threads may share a reduction, as may
/// blocks.
Form direct_form(const Fuser& fuser, const Nest& nest, const Gpu& gpu, Menu& menu);

/// Whether each factor of the nest's sum has a stored axis that the other lacks.
bool is_matrix_product(const Nest& nest);

/// Tiles for the block, the warp and the thread, with both factors passing through shared memory.
Form shared_form(const Fuser& fuser, const Nest& nest, const Gpu& gpu, Menu& menu);

bool can_take_rows(const Fuser& fuser, const Nest& nest);

/// One launch for the nests from `first` to `last`, in which each block takes whole rows.
Form rows_form(const Fuser& fuser, size_t first, size_t last, const Gpu& gpu, Menu& menu);

}  // namespace hone::gpu
