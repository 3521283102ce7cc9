#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/devices/gpu/device.h"

namespace hone::vm {

/// The flags that a GPU's kernels raise when an index is out of range. A kernel's name keeps its
/// flag, so its launches are the same from call to call.
class IndexFlags {
 public:
  explicit IndexFlags(gpu::Device& device) : device_(&device) {}

  /// For a launch of the kernel.
  gpu::Address address_for(const std::string& kernel);

  /// Whether the host can already see a raised flag. Kernels may be running.
  bool shows_a_failure() const;

  /// Lowers all flags, and names the first kernel that had raised its own. None may be running.
  std::optional<std::string> take_failure();

 private:
  struct Page {
    gpu::MappedMemory memory;
    std::vector<std::string> kernels;  ///< An `i32` for each, in the order of their first launches.
    bool is_stale = false;  ///< Whether a kernel may have written it since it was downloaded.
  };

  std::optional<size_t> first_raised(Page& page);
  void lower(const Page& page);

  gpu::Device* device_;
  std::vector<Page> pages_;
  std::map<std::string, size_t> numbers_;
};

}  // namespace hone::vm
