#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/devices/cpu/kernel_abi.h"

namespace hone {

struct KernelEntry {
  KernelFunction run = nullptr;
  ScratchFunction scratch_sizes = nullptr;
};

/// A shared object, as runtime/devices/cpu/kernel_abi.h describes, loaded from memory. Copies share
/// it.
class CodeImage {
 public:
  CodeImage() = default;

  /// Throws `Error` with the loader's message.
  explicit CodeImage(std::string_view image);

  /// Valid while the image is. Throws `Error` when there is no such kernel.
  KernelEntry find_kernel(const std::string& symbol) const;

 private:
  std::shared_ptr<void> library_;
};

}  // namespace hone
