#pragma once

#include <cstddef>
#include <string_view>

#include "runtime/base/error.h"

namespace hone {

/// The system, or a limit on this process, refused an allocation.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(size_t bytes) : Error("out of memory: cannot allocate {} bytes", bytes) {}
  explicit OutOfMemory(std::string_view call) : Error("out of memory in {}", call) {}
};

}  // namespace hone
