#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/devices/gpu/foreign_call.h"
#include "runtime/target/target.h"

/// What the runtime asks of a GPU's driver. Every call waits for its work, may be made from any
/// thread, and throws `Error` when the driver reports a failure.
namespace hone::gpu {

/// Hone's buffers start at a multiple of this, and are at least this long even when they are empty.
inline constexpr int64_t alignment = 256;

/// Kernels need each buffer to start at a multiple of this, and may read so much of an empty one.
inline constexpr int64_t vector_alignment = 16;

constexpr int64_t padded(int64_t bytes) {
  return bytes <= 0 ? alignment : (bytes + alignment - 1) / alignment * alignment;
}

/// A byte of device memory. Some APIs have no pointers, so the offset stays apart.
struct Address {
  uint64_t allocation = 0;
  int64_t offset = 0;

  /// For an API that has pointers. The offset shows whether it is aligned.
  static Address at(uint64_t pointer) {
    return {pointer - pointer % alignment, static_cast<int64_t>(pointer % alignment)};
  }
  uint64_t pointer() const { return allocation + offset; }

  Address operator+(int64_t bytes) const { return {allocation, offset + bytes}; }
  bool operator==(const Address&) const = default;
};

/// Copies share the allocation.
struct Memory {
  Address address;
  std::shared_ptr<void> owner;
};

/// Memory that kernels can write, and that the host can read at `on_host` unless that is null.
struct MappedMemory : Memory {
  std::byte* on_host = nullptr;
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
  std::optional<ForeignCall> foreign;  ///< It gives the grid and the arguments instead.
  std::vector<int64_t> buffer_bytes;   ///< For an API that binds ranges.

  bool operator==(const Launch&) const = default;
};

/// The driver's compiler does not take some code.
class CodeRejected : public Error {
 public:
  using Error::Error;
};

/// A stream of the embedding program's, such as a `CUstream`.
using StreamHandle = void*;

class Stream;
class StreamMemory;

class Device {
 public:
  virtual ~Device() = default;

  virtual const Target& target() const = 0;

  /// Whether the driver may leave part of the compiling to a function's first launch.
  virtual bool compiles_lazily() const = 0;

  /// Not cleared. `bytes` is positive, here and in the three transfers.
  virtual Memory allocate(int64_t bytes) = 0;
  /// For a few bytes that kernels seldom write. They are mapped if the API allows it.
  virtual MappedMemory allocate_mapped(int64_t bytes) = 0;
  virtual void upload(Address to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, Address from) = 0;
  virtual void copy(Address to, Address from, int64_t bytes) = 0;

  /// Has the driver compile `code`, and finds the functions in it. `flags` replace those that
  /// suit Hone's own code. Throws `CodeRejected`.
  virtual std::vector<Function> load(const std::string& code, const std::vector<std::string>& names,
                                     const std::optional<std::string>& flags) = 0;

  virtual std::unique_ptr<Stream> make_stream() = 0;
};

}  // namespace hone::gpu
