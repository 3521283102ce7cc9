#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/base/tensor.h"

namespace hone {

/// Draws every element uniformly from `low` to `high`; for integers, both are included. The same
/// seed gives the same elements.
void fill_uniform(const Tensor& tensor, double low, double high, uint64_t seed);

void sort_integers(const Tensor& tensor);

/// What real data holds and uniform numbers do not. The kinds are apart because a NaN would hide
/// what an outlier does.
enum class Oddity : uint8_t {
  outliers,    ///< A few elements are 10,000 times the largest, and a run holds small integers.
  non_finite,  ///< One is NaN, two are infinite, and a run holds zeros.
};

inline constexpr std::array all_oddities{Oddity::outliers, Oddity::non_finite};

/// As in "outliers and small integers".
std::string_view to_string(Oddity oddity);

/// A copy of a tensor of floats with the oddity. Finite elements keep their signs. Any other tensor
/// is returned as it is.
Tensor with_oddity(const Tensor& tensor, Oddity oddity, uint64_t seed);

/// Whether it holds floats, and too many to be parameters such as a scale or a limit.
bool is_data(const Tensor& tensor);

/// A copy of a tensor of floats, in which each element has changed by a random share of itself, up
/// to `most`. Negating `most` reverses every change. Any other tensor is returned as it is.
Tensor nudged(const Tensor& tensor, double most, uint64_t seed);

/// A tensor with elements of its own.
Tensor copy_of(const Tensor& tensor);

}  // namespace hone
