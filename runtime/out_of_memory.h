#pragma once

#include <cstddef>

#include "runtime/error.h"

namespace hone {

/// The system, or a limit on this process, refused an allocation.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(size_t bytes) : Error("out of memory: cannot allocate {} bytes", bytes) {}
};

}  // namespace hone
