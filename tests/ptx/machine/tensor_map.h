#pragma once

#include <array>
#include <cstdint>

namespace ptx {

/// What the fake driver puts in the 128 opaque bytes of a tensor map. Axis 0 is the innermost.
struct TensorMap {
  static constexpr uint64_t signature = 0x70616d726f736e74;
  static constexpr uint32_t most_axes = 5;
  static constexpr uint32_t alignment = 64;

  uint64_t mark = signature;
  uint64_t address = 0;
  std::array<uint64_t, most_axes> extents{};
  std::array<uint64_t, most_axes> strides{};  ///< In bytes. The first is an element's size.
  std::array<uint32_t, most_axes> box{};
  uint32_t rank = 0;
  uint32_t swizzle_span = 16;
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace ptx
