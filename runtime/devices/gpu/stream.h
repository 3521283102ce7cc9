#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/gpu/device.h"

namespace hone::gpu {

/// Does its work in order, for one thread at a time. A function may return before its work is done,
/// unless it says otherwise. No list of launches and no transfer is empty.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void launch(const std::vector<Launch>& launches) = 0;
  /// Waits for the launches, and returns how long the device took over them, by its own clock.
  virtual std::chrono::nanoseconds time(const std::vector<Launch>& launches) = 0;

  /// Has read `from` on return.
  virtual void upload(Address to, std::span<const std::byte> from) = 0;
  /// Has written `to` on return.
  virtual void download(std::span<std::byte> to, Address from) = 0;
  virtual void copy(Address to, Address from, int64_t bytes) = 0;

  virtual void wait() = 0;
};

/// The memory of a call's output. Any thread may let go of it at any time: it is used again only
/// after the work that was by then on the call's stream, and on those given to `use_on`.
class StreamMemory {
 public:
  virtual ~StreamMemory() = default;

  virtual Address address() const = 0;

  /// Makes later work on `stream` wait for the call.
  virtual void use_on(StreamHandle stream) = 0;
};

/// A stream that can put a call's work on a stream of the embedding program's. Its work stays in
/// order from one call to the next, whichever streams they are on. Destroying it waits for them.
class BorrowingStream : public Stream {
 public:
  /// Work goes to `stream` until `end_call`, which must follow unless this throws. No work from
  /// outside a call may be unfinished.
  virtual void begin_call(StreamHandle stream) = 0;
  virtual void end_call() = 0;

  /// Whether the call's work is being recorded, to be run at any time and any number of times. It
  /// is then in no order with other calls, and to wait or to use host memory throws `InputError`.
  virtual bool is_capturing() const = 0;

  /// Whether every earlier call had finished when this one began.
  virtual bool began_idle() const = 0;

  /// For an output of this call. Not cleared.
  virtual std::shared_ptr<StreamMemory> allocate(int64_t bytes) = 0;

  /// Holds `owner` until the latest call has finished, or for good if that call was captured.
  virtual void keep(std::shared_ptr<void> owner) = 0;
};

}  // namespace hone::gpu
