#pragma once

#include <optional>

#include "runtime/base/bytes.h"
#include "runtime/base/tensor.h"
#include "runtime/devices/gpu/array.h"
#include "runtime/target/target.h"

namespace hone {

/// Stand-ins for constants that are as cold as a large model's weights. They are successive slices
/// of one ring, several times the size of the caches, that holds small random numbers. Speed does
/// not depend on a weight's values, so nothing is copied, and all tasks share the ring.
class ColdMemory {
 public:
  explicit ColdMemory(const Target& target);

  static int64_t bytes_for(const Target& target);

  /// A tensor of the same type and shape that has not been read for a long while. Constants whose
  /// values may steer the code (indices, booleans and tiny tensors) and those that outgrow
  /// the caches anyway are returned as they are.
  Tensor stand_in_for(const Tensor& constant);
  gpu::Array stand_in_for(const gpu::Array& constant);

  /// Empties a GPU's cache and starts again at the first slice. Each sample then makes the same
  /// launches, which a driver can replay.
  void rewind_on_gpu();

 private:
  std::optional<size_t> next_slice(DType dtype, size_t size);

  Bytes ring_;
  gpu::Array gpu_ring_;  ///< A copy, for a GPU's target.
  size_t next_ = 0;
};

}  // namespace hone
