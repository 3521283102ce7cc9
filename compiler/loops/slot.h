#pragma once

#include <cstddef>
#include <cstdint>

namespace hone {

/// A kernel's one output lies in a tensor that is longer along one axis. The address that the
/// kernel is handed says where.
struct Slot {
  size_t axis = 0;
  int64_t whole_extent = 0;

  bool operator==(const Slot&) const = default;
};

}  // namespace hone
