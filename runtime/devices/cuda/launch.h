#pragma once

#include <vector>

#include "runtime/devices/cuda/context.h"

namespace hone::gpu::cuda {

/// A launch as the driver takes it. The context must be current.
class PackedLaunch {
 public:
  explicit PackedLaunch(const Launch& launch);
  PackedLaunch(const PackedLaunch&) = delete;
  PackedLaunch& operator=(const PackedLaunch&) = delete;

  /// It points into this object.
  const KernelNode& node() const { return node_; }

  void enqueue(Handle stream) const;

 private:
  std::vector<uint64_t> values_;
  std::vector<EncodedTensorMap> maps_;
  std::vector<void*> parameters_;
  KernelNode node_;
};

}  // namespace hone::gpu::cuda
