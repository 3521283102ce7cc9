#pragma once

#include "tests/ptx/instructions/decoder.h"

namespace ptx {

/// An address within one space, which is never `generic`.
struct Place {
  Space space;
  uint64_t address;
};

inline Place resolve(Space space, uint64_t address) {
  if (space != Space::generic) return {space, address};
  const uint64_t top = address >> space_shift;
  if (top >= static_cast<uint64_t>(Space::generic)) return {Space::global, address};
  return {static_cast<Space>(top), address & low_bits(space_shift)};
}

/// For an instruction that works only on shared memory, and may name it by a generic address.
struct SharedAddress {
  Address address;
  bool is_generic;

  uint64_t of(Warp& warp, int lane) const {
    const Place place =
        resolve(is_generic ? Space::generic : Space::shared, address.of(warp, lane));
    if (place.space != Space::shared) throw Fault("the address is not in shared memory");
    return place.address;
  }
};

/// Both throw unless the bytes exist, and are aligned to their size.
const std::byte* load(Warp& warp, int lane, Place place, uint32_t size);
void store(Warp& warp, int lane, Place place, std::span<const std::byte> data);

}  // namespace ptx
