#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/target/target.h"

/// What the runtime asks of a GPU's driver. Every call waits for its work, may be made from any
/// thread, and throws `Error` when the driver reports a failure.
namespace hone::gpu {

/// Buffers start at a multiple of this, and are at least this long even when they are empty.
inline constexpr int64_t alignment = 256;

constexpr int64_t padded(int64_t bytes) {
  return bytes <= 0 ? alignment : (bytes + alignment - 1) / alignment * alignment;
}

/// A byte of device memory. Some APIs have no pointers, so the offset stays apart.
struct Address {
  uint64_t allocation = 0;
  int64_t offset = 0;

  Address operator+(int64_t bytes) const { return {allocation, offset + bytes}; }
  bool operator==(const Address&) const = default;
};

/// Copies share the allocation.
struct Memory {
  Address address;
  std::shared_ptr<void> owner;
};

/// An entry point of loaded code, which it keeps loaded.
using Function = std::shared_ptr<void>;

/// A tensor as a copy engine sees it. Each list starts at the contiguous axis.
struct TensorMap {
  Address start;
  int element_bytes = 0;
  std::vector<uint64_t> extents;
  std::vector<uint64_t> strides;  ///< In bytes, of each axis but the first.
  std::vector<uint32_t> box;      ///< What one copy takes. Its rows are swizzled.

  bool operator==(const TensorMap&) const = default;
};

/// A one-dimensional grid, which is not empty. The function takes the buffers, the sizes, and then
/// the tensor maps.
struct Launch {
  Function function;
  int64_t blocks = 1;
  int threads = 1;
  std::vector<Address> buffers;
  std::vector<int64_t> sizes;
  int shared_bytes = 0;  ///< Beyond what the code declares.
  std::vector<TensorMap> tensor_maps;

  bool operator==(const Launch&) const = default;
};

/// For one thread at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Runs at least one launch, in order. Returns how long the device took, by its own clock.
  virtual std::chrono::nanoseconds run(const std::vector<Launch>& launches) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const Target& target() const = 0;

  /// Whether the driver may leave part of the compiling to a function's first launch.
  virtual bool compiles_lazily() const = 0;

  /// Not cleared. `bytes` is positive, here and in the three transfers.
  virtual Memory allocate(int64_t bytes) = 0;
  virtual void upload(Address to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, Address from) = 0;
  virtual void copy(Address to, Address from, int64_t bytes) = 0;

  /// Has the driver compile `code`, and finds the functions in it.
  virtual std::vector<Function> load(const std::string& code,
                                     const std::vector<std::string>& names) = 0;

  virtual std::unique_ptr<Stream> make_stream() = 0;
};

}  // namespace hone::gpu
