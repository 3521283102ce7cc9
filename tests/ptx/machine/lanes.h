#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ptx {

inline constexpr int warp_size = 32;

/// A set of a warp's lanes.
using Mask = uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

/// One register of every lane. The bits above the register's width mean nothing.
using Lanes = std::array<uint64_t, warp_size>;

/// What undefined registers and memory hold. It is a NaN in every format.
inline constexpr uint64_t poison = ~uint64_t{0};

constexpr Mask only(int lane) { return Mask{1} << lane; }
constexpr uint64_t low_bits(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

/// Lists a mask's lanes: `for (const int lane : LanesOf{mask})`.
struct LanesOf {
  Mask mask;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  int operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const LanesOf&) const = default;
};

/// Sets each active lane to `value(lane)`, which may read any lane of `to`.
template <typename Value>
void assign(Lanes& to, Mask active, Value value) {
  Lanes values;
  if (active == all_lanes) {
    for (int lane = 0; lane < warp_size; ++lane) values[lane] = value(lane);
  } else {
    values = to;
    for (const int lane : LanesOf{active}) values[lane] = value(lane);
  }
  to = values;
}

}  // namespace ptx
